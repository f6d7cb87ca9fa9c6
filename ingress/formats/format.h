#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/options.h"
#include "engine/data/decoded.h"
#include "engine/data/vector.h"
#include "memory/pool.h"

namespace penstock::ingress {

// Bytes, and whatever keeps them alive. Nothing may be read beyond them.
struct Payload {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// How a table's rows are written as bytes. Immutable: any number of threads may use one.
class Format {
 public:
  virtual ~Format() = default;

  // Of the bundles that Decode makes.
  virtual const engine::LayoutPtr& layout() const = 0;

  // The length of the longest prefix of `bytes` that holds whole rows, where `bytes` starts at a row
  // and more may follow. 0 if the first row is not complete.
  virtual size_t WholeRows(std::string_view bytes) const = 0;
  // If `bytes`, which holds whole rows, starts with a header: everything up to that header's end.
  // Each later piece of the same file must be decoded after it. Otherwise empty.
  virtual std::string_view Header(std::string_view bytes) const = 0;

  // Decodes whole rows. With no `header` the payload is a message or the start of a file, and may
  // begin with a header itself. Otherwise it is a later piece of a file whose Header was `header`,
  // perhaps empty. Bad rows are rejected one by one; only memory::OutOfMemory is thrown. The bundle
  // may share the payload rather than copy it.
  virtual engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                                 memory::Pool& pool) const = 0;

  // Appends `rows` rows. Throws Error for a value that the format cannot hold.
  virtual void Encode(engine::Columns columns, size_t rows, std::string& out) const = 0;
  // What a new file starts with: a header if one was asked for, else nothing.
  virtual std::string Preamble() const = 0;
};
using FormatPtr = std::shared_ptr<const Format>;

// Reads 'format' and that format's own options. Throws Error if they, or the columns, do not suit it.
// `has_event_time` matters to Decode alone: it makes a row of nothing but separators blank.
FormatPtr MakeFormat(const Schema& columns, Options& options, bool has_event_time = false);

// How the results of a SELECT are written, whatever the tables' formats: see the client's --format.
enum class ResultStyle : uint8_t { kCsv, kJson };
// With kCsv, the Preamble is the header.
FormatPtr MakeResultFormat(const Schema& columns, ResultStyle style);

}  // namespace penstock::ingress
