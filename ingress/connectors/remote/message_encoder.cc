#include "ingress/connectors/remote/message_encoder.h"

#include <algorithm>
#include <utility>

#include "ingress/formats/protobuf_wire.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

struct MessageFrame {
  static constexpr uint32_t kNoKey = UINT32_MAX;
  static constexpr EventTime kNoTimestamp = -1;

  uint32_t value_bytes = 0;
  uint32_t key_bytes = kNoKey;
  EventTime timestamp = kNoTimestamp;
};
static_assert(std::has_unique_object_representations_v<MessageFrame>);

// The rows of a batch, encoded, to be taken a message at a time.
class EncodedRows {
 public:
  EncodedRows(const Format& format, engine::Columns columns, size_t rows)
      : format_(format), bounds_(format.row_bounds()) {
    format.Encode(columns, rows, bytes_);
    rest_ = bytes_;
    is_line_a_row_ = bounds_ == RowBounds::kLineEnd && CountLineFeeds(bytes_) == rows;
  }
  EncodedRows(const EncodedRows&) = delete;

  std::string_view Take(size_t rows) {
    std::string_view message = rest_;
    if (bounds_ == RowBounds::kMessage) {
      TakeDelimited(rest_, message);
      return message;
    }
    for (size_t row = 0; row < rows; ++row)
      rest_.remove_prefix(is_line_a_row_ ? rest_.find('\n') + 1 : format_.FirstRowBytes(rest_));
    message.remove_suffix(rest_.size());
    // A row of one NULL would be no message at all without its line end.
    if (bounds_ == RowBounds::kLineEnd && rows == 1 && message.size() > 1) message.remove_suffix(1);
    return message;
  }

 private:
  const Format& format_;
  const RowBounds bounds_;
  std::string bytes_;
  std::string_view rest_;
  bool is_line_a_row_ = false;
};

}  // namespace

std::vector<OutgoingMessage> OutgoingMessages(std::string_view bytes) {
  const auto take = [&](size_t size) { return std::exchange(bytes, bytes.substr(size)).substr(0, size); };
  std::vector<OutgoingMessage> messages;
  while (!bytes.empty()) {
    const auto frame =
        engine::LoadUnaligned<MessageFrame>(std::as_bytes(std::span(take(sizeof(MessageFrame)))).data());
    OutgoingMessage& message = messages.emplace_back(OutgoingMessage{take(frame.value_bytes)});
    if (frame.key_bytes != MessageFrame::kNoKey) message.key = take(frame.key_bytes);
    if (frame.timestamp != MessageFrame::kNoTimestamp) message.timestamp = frame.timestamp;
  }
  return messages;
}

MessageEncoder::MessageEncoder(const MessageFormat& format, Options& options) : value_format(format.rows()) {
  constexpr const char* kKey = "sink.rows-per-message";
  rows_per_message = static_cast<size_t>(options.Integer(kKey, 1, engine::kBatchRows).value_or(1));
  if (rows_per_message != 1 && value_format->row_bounds() == RowBounds::kMessage)
    options.Refuse(kKey, "rows can share a message only with 'protobuf.framing' = 'length-delimited'");
}

void MessageEncoder::operator()(engine::Columns columns, size_t rows, std::string& out) const {
  EncodedRows values(*value_format, columns.first(value_format->layout()->fields.size()), rows);
  std::vector<const engine::Vector*> key_values;
  key_values.reserve(key_columns.size());
  for (const size_t column : key_columns) key_values.push_back(columns[column]);
  std::optional<EncodedRows> keys;
  if (key_format != nullptr) keys.emplace(*key_format, key_values, rows);
  for (size_t row = 0; row < rows; row += rows_per_message) {
    const std::string_view value = values.Take(std::min(rows_per_message, rows - row));
    MessageFrame frame{static_cast<uint32_t>(value.size())};
    std::string_view key;
    if (keys || (!key_values.empty() && !key_values[0]->IsNull(row))) {
      key = keys ? keys->Take(1) : key_values[0]->values<engine::Text>()[row].view();
      frame.key_bytes = static_cast<uint32_t>(key.size());
    }
    if (timestamp_column && !columns[*timestamp_column]->IsNull(row)) {
      frame.timestamp = columns[*timestamp_column]->values<EventTime>()[row];
      if (frame.timestamp < 0) throw Error("a message's timestamp cannot be before 1970");
    }
    out.append(reinterpret_cast<const char*>(&frame), sizeof(frame)).append(value).append(key);
  }
}

}  // namespace penstock::ingress
