#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingress/connectors/basic_connector.h"
#include "ingress/formats/framed_format.h"

// From a broker's messages, which mostly hold one row each, to bundles.
namespace penstock::ingress {

// What a connector can tell of a message.
struct MetadataKey {
  std::string_view name;
  Type type;
  bool is_writable = false;
};
using MetadataValue = std::variant<std::monostate, int64_t, std::string_view>;

// The format of the batches that MessageBatch makes, which is how a table's log keeps them too. Its rows have
// the columns of the table's own format, and then the METADATA columns. Immutable.
class MessageFormat final : public FramedFormat {
 public:
  // Reads the format's options. Throws Error, also for a column that is none of `keys`, or has another type.
  MessageFormat(const ConnectorSpec& spec, std::span<const MetadataKey> keys);

  const FormatPtr& rows() const { return rows_; }
  // For each METADATA column, its place among the keys.
  const std::vector<size_t>& keys() const { return keys_; }
  // Throws Error unless each of those is VIRTUAL or can be written.
  void CheckWritable() const;

  const engine::LayoutPtr& layout() const override { return layout_; }
  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> header) const override;
  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override;

 private:
  class Decoder;

  FormatPtr rows_;
  engine::LayoutPtr layout_;
  std::vector<size_t> keys_;
  std::vector<std::string> names_;  // Of the METADATA columns.
  std::optional<Error> unwritable_;
};

// Gathers messages: their payloads end to end, so that most batches can be decoded as one piece; then an
// entry for each, with its size, its line and its metadata; and last the size of the payloads. Sizes and
// lines take 4 bytes. Used by one thread. It borrows the format.
class MessageBatch {
 public:
  MessageBatch(const MessageFormat& format, size_t full_bytes);

  // `line` is what its rows are known by, and rises. `value_of` gives the metadata for a place among the
  // keys.
  template <typename ValueOf>
  void Add(std::string_view payload, uint32_t line, const ValueOf& value_of) {
    if (!AddPayload(payload, line)) return;
    for (const size_t key : format_.keys()) AddValue(value_of(key));
  }

  size_t count() const { return count_; }
  size_t bytes() const { return payloads_.size() + entries_.size(); }
  bool is_full() const { return bytes() >= full_bytes_; }
  // Leaves it empty.
  std::string Finish();

 private:
  // False if it is empty, and so holds no row.
  bool AddPayload(std::string_view payload, uint32_t line);
  void AddValue(const MetadataValue& value);

  const MessageFormat& format_;
  const RowBounds bounds_;
  const size_t full_bytes_;
  std::string payloads_;
  std::string entries_;
  size_t count_ = 0;
  size_t usual_bytes_ = 0;
};

}  // namespace penstock::ingress
