#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/clock.h"
#include "engine/base/descriptor.h"
#include "ingress/formats/unwrapper.h"

namespace penstock::server {

// What `send` reads: a file, a pipe or a terminal. Used by one thread. Throws Error if it cannot be read.
class Input {
 public:
  // The longest that Read waits, and so how often the connection is looked after while the input is quiet.
  static constexpr std::chrono::milliseconds kQuietTick{200};

  // "-" is standard input.
  explicit Input(const std::string& path);

  const std::string& name() const { return name_; }
  bool ended() const { return ended_; }
  // Of a regular file, if the last `unused_bytes` that Read gave do not count.
  std::optional<double> FractionRead(size_t unused_bytes) const;
  // Before the first Read.
  void Unwrap(ingress::Wrapping wrapping) { unwrapper_.emplace(wrapping); }

  // Up to `most_bytes`, valid until the next call. Empty if the input has ended or is quiet.
  std::string_view Read(size_t most_bytes);

 private:
  std::string_view ReadRaw(size_t most_bytes);
  void TakeUnwrapped();
  bool ReadableBy(Instant deadline) const;
  [[noreturn]] void Fail(int error) const;

  const std::string name_;
  const Descriptor descriptor_;
  uint64_t size_bytes_ = 0;  // If it is a regular file.
  uint64_t raw_bytes_read_ = 0;
  std::string buffer_;
  std::optional<ingress::Unwrapper> unwrapper_{ingress::Wrapping::kNone};
  std::string_view unwrapped_;  // And not yet read.
  bool raw_ended_ = false;
  bool ended_ = false;
};

}  // namespace penstock::server
