#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingress/connectors/remote/message_format.h"

// From results to a broker's messages.
namespace penstock::ingress {

// It borrows its bytes.
struct OutgoingMessage {
  std::string_view value;
  std::optional<std::string_view> key;
  std::optional<EventTime> timestamp;
};

// The messages in what MessageEncoder wrote, which is how a spool keeps them too: for each, the sizes of its
// value and its key in 4 bytes and its timestamp in 8, the last two all ones if it has none; and then the
// value and the key.
std::vector<OutgoingMessage> OutgoingMessages(std::string_view bytes);

// An Encoder. Immutable once it is in use.
struct MessageEncoder {
  // Reads 'sink.rows-per-message'.
  MessageEncoder(const MessageFormat& format, Options& options);

  void operator()(engine::Columns columns, size_t rows, std::string& out) const;

  FormatPtr value_format;
  size_t rows_per_message = 1;
  // These need that to be 1.
  std::vector<size_t> key_columns;
  FormatPtr key_format;  // Null for one column of text as it is.
  std::optional<size_t> timestamp_column;
};

}  // namespace penstock::ingress
