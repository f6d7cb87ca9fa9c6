#include "ingress/connectors/remote/message_format.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/base/value_text.h"
#include "engine/data/fields.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

constexpr uint32_t kNullValue = UINT32_MAX;

template <typename Number>
void AppendNumber(Number number, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

template <typename Number>
Number TakeNumber(std::string_view& bytes) {
  PENSTOCK_CHECK(bytes.size() >= sizeof(Number));
  return engine::LoadUnaligned<Number>(
      reinterpret_cast<const std::byte*>(std::exchange(bytes, bytes.substr(sizeof(Number))).data()));
}

std::optional<std::string_view> TakeValue(std::string_view& bytes) {
  const auto size = TakeNumber<uint32_t>(bytes);
  if (size == kNullValue) return std::nullopt;
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

struct BatchedMessage {
  std::string_view payload;
  uint32_t line;
  std::string_view values;  // And whatever follows them.
};

std::vector<BatchedMessage> MessagesOf(std::string_view batch, size_t value_count) {
  std::string_view end = batch.substr(batch.size() - sizeof(uint32_t));
  batch.remove_suffix(end.size());
  std::string_view entries = batch.substr(TakeNumber<uint32_t>(end));
  std::vector<BatchedMessage> messages;
  messages.reserve(entries.size() / (sizeof(uint32_t) * (2 + value_count)));
  while (!entries.empty()) {
    const auto size = TakeNumber<uint32_t>(entries);
    const auto line = TakeNumber<uint32_t>(entries);
    messages.push_back({std::exchange(batch, batch.substr(size)).substr(0, size), line, entries});
    for (size_t i = 0; i < value_count; ++i) TakeValue(entries);
  }
  return messages;
}

bool CanHold(Type column, Type key) {
  if (key.id == TypeId::kMap)
    return column.id == TypeId::kMap && column.member(0).IsText() && column.member(1).IsText();
  if (key.IsTimestamp()) return column.IsTimestamp() && column.precision >= key.precision;
  if (key.IsText()) return column.IsText();
  return column.id == key.id || (key.id == TypeId::kInt && column.id == TypeId::kBigInt);
}

}  // namespace

// Decodes many messages as one piece wherever that gives a row for each.
class MessageFormat::Decoder {
 public:
  Decoder(const MessageFormat& format, const Payload& batch, memory::Pool& pool)
      : format_(format),
        rows_(*format.rows_),
        batch_(batch),
        pool_(pool),
        builder_(format.layout_, {&pool}) {}

  engine::Decoded Run() {
    const std::vector<BatchedMessage> messages = MessagesOf(batch_.bytes, format_.keys_.size());
    message_count_ = messages.size();
    if (!messages.empty()) Add(messages);
    if (builder_.size() != 0) all_.bundle = builder_.Finish();
    return std::move(all_);
  }

 private:
  using Messages = std::span<const BatchedMessage>;

  bool AreWholeRecords(Messages messages) const {
    const std::optional<size_t> size = rows_.FixedRowBytes();
    return size && std::ranges::all_of(messages, [&](const BatchedMessage& each) {
             return each.payload.size() % *size == 0;
           });
  }

  bool AreSingleLines(Messages messages, std::string_view bytes) const {
    const std::string_view first = messages.front().payload;
    return rows_.row_bounds() == RowBounds::kLineEnd && first.find('\n') + 1 == first.size() &&
           CountLineFeeds(bytes) == messages.size() && bytes.find('\r') == std::string_view::npos;
  }

  void Add(Messages messages) {
    constexpr size_t kParts = 16;
    const std::string_view bytes(messages.front().payload.begin(), messages.back().payload.end());
    if (AreWholeRecords(messages) || AreSingleLines(messages, bytes)) {
      // A message of one line is never a header.
      engine::Decoded part = rows_.Decode({bytes, batch_.owner}, "", pool_);
      const size_t rows = part.bundle != nullptr ? part.bundle->size() : 0;
      if (part.rejected == 0 && rows >= messages.size()) return Take(std::move(part), messages);
      if (messages.size() == 1 && !IsWrapped(bytes)) return Take(std::move(part), messages);
    }
    if (messages.size() == 1) return Take(DecodeAlone(messages[0].payload), messages);
    const size_t step = (messages.size() + kParts - 1) / kParts;
    for (size_t first = 0; first < messages.size(); first += step)
      Add(messages.subspan(first, std::min(step, messages.size() - first)));
  }

  // Whether it is JSON in an array, or spread over lines.
  bool IsWrapped(std::string_view payload) const {
    if (rows_.wrapping() != Wrapping::kJson) return false;
    const std::string_view first_line = Trimmed(payload.substr(0, payload.find('\n')));
    return first_line.starts_with('[') ||
           (first_line.size() + 2 < payload.size() && !first_line.ends_with('}'));
  }

  engine::Decoded DecodeAlone(std::string_view payload) const {
    if (!IsWrapped(payload)) return rows_.Decode({payload, batch_.owner}, std::nullopt, pool_);
    const auto plain = std::make_shared<std::string>();
    try {
      Unwrapper unwrapper(Wrapping::kJson);
      unwrapper.Put(payload);
      for (std::string_view more; !(more = unwrapper.Next()).empty();) *plain += more;
      unwrapper.End();
      for (std::string_view more; !(more = unwrapper.Next()).empty();) *plain += more;
    } catch (const Error& error) {
      engine::Decoded none;
      none.Reject({.cause = error.what(), .text = engine::ShownText(payload)});
      return none;
    }
    return rows_.Decode({*plain, plain}, std::nullopt, pool_);
  }

  // Of several messages, `part` has all the rows: one of each, unless their sizes tell otherwise.
  void Take(engine::Decoded part, Messages messages) {
    all_.rejected += part.rejected - part.rejections.size();
    for (Rejection& rejection : part.rejections) {
      rejection.line = messages[0].line;
      all_.Reject(std::move(rejection));
    }
    if (part.bundle == nullptr) return;
    const engine::Bundle& bundle = *part.bundle;
    size_t row = 0;
    for (const BatchedMessage& message : messages) {
      const size_t count = messages.size() == 1 ? bundle.size()
                           : bundle.size() == messages.size()
                               ? 1
                               : message.payload.size() / bundle.layout().stride;
      if (format_.keys_.empty()) {
        NoteLine(builder_.size() + row, count, message.line);
      } else {
        CopyWithValues(bundle, row, count, message);
      }
      row += count;
    }
    if (!format_.keys_.empty()) return;
    if (messages.size() == message_count_) {
      all_.bundle = std::move(part.bundle);
      return;
    }
    std::byte* records = Append(bundle.size());
    std::memcpy(records, bundle.record(0), bundle.size() * bundle.layout().stride);
    engine::CopyTexts(bundle.layout(), records, bundle.size(), builder_.texts());
  }

  void NoteLine(size_t row, size_t count, uint64_t line) {
    count == 1 ? all_.lines.Note(row, line) : all_.lines.NoteSameLine(row, line);
  }

  // The other messages probably have about as many rows as the first.
  std::byte* Append(size_t count) {
    if (builder_.capacity() == 0)
      builder_.Reserve(std::max(message_count_, std::min(count * message_count_, batch_.bytes.size() / 4)));
    return builder_.Append(count);
  }

  void CopyWithValues(const engine::Bundle& from, size_t first_row, size_t count,
                      const BatchedMessage& message) {
    const engine::Layout& layout = builder_.layout();
    const size_t own_bytes = from.layout().stride;
    const size_t first_value = from.layout().fields.size();
    std::byte* const first = Append(count);
    std::memset(first + own_bytes, 0, layout.stride - own_bytes);
    std::string_view values = message.values;
    for (size_t i = first_value; i < layout.fields.size(); ++i) {
      const std::string_view problem = Store(layout.fields[i], TakeValue(values), first);
      if (problem.empty()) continue;
      for (size_t row = 0; row < count; ++row) {
        builder_.DropLast();
        all_.Reject({.line = message.line,
                     .column = format_.names_[i - first_value],
                     .cause = std::string(problem),
                     .text = engine::ShownText(message.payload)});
      }
      return;
    }
    NoteLine(builder_.size() - count, count, message.line);
    for (size_t row = 0; row < count; ++row) {
      std::byte* record = first + row * layout.stride;
      std::memcpy(record, from.record(first_row + row), own_bytes);
      if (row != 0) std::memcpy(record + own_bytes, first + own_bytes, layout.stride - own_bytes);
      engine::CopyTexts(from.layout(), record, 1, builder_.texts());
    }
  }

  // Returns why it cannot.
  std::string_view Store(const engine::Field& field, std::optional<std::string_view> value,
                         std::byte* record) {
    if (!value) return StoreNull(field, record) ? "" : kNullNotAllowed;
    if (field.encoding != engine::Encoding::kText) {
      const auto number = TakeNumber<int64_t>(*value);
      return RangeOf(field.type).Contains(number) && StoreInteger(field, number, record)
                 ? ""
                 : "the value is out of range";
    }
    if (field.type.IsText() && !IsUtf8(*value)) return "the value is not UTF-8";
    engine::StoreUnaligned(record + field.offset, builder_.texts().Copy(*value));
    return "";
  }

  const MessageFormat& format_;
  const Format& rows_;
  const Payload& batch_;
  memory::Pool& pool_;
  engine::BundleBuilder builder_;
  engine::Decoded all_;
  size_t message_count_ = 0;
};

MessageFormat::MessageFormat(const ConnectorSpec& spec, std::span<const MetadataKey> keys) {
  // A broker keeps messages apart by itself, and Flink writes no lengths there.
  if (EqualsIgnoringCase(spec.options.String("format").value_or(""), "protobuf"))
    spec.options.SetDefault("protobuf.framing", "none");
  rows_ = MakeFormat(spec.columns, spec.options, spec.has_event_time);
  layout_ = rows_->layout();
  if (spec.context.metadata.empty()) return;
  const auto layout = std::make_shared<engine::Layout>(*layout_);
  for (const auto& [column, name, is_virtual, position] : spec.context.metadata) {
    const auto key = std::ranges::find(keys, name, &MetadataKey::name);
    if (key == keys.end()) {
      std::string names;
      for (const MetadataKey& each : keys)
        names += (names.empty() ? "'" : ", '") + std::string(each.name) + "'";
      throw Error("this connector has no metadata " + Quoted(name), "it has " + names, position);
    }
    if (!CanHold(column.type, key->type)) {
      throw Error("the metadata " + Quoted(name) + " is of type " + key->type.ToString() + ", which column " +
                      Quoted(column.name) + " of type " + column.type.ToString() + " cannot hold",
                  {}, position);
    }
    if (!is_virtual && !key->is_writable)
      unwritable_ =
          Error("the metadata of column " + Quoted(column.name) + " can only be read", "declare it VIRTUAL");
    keys_.push_back(static_cast<size_t>(key - keys.begin()));
    names_.push_back(column.name);
    layout->Add(column.type, column.nullable);
  }
  layout_ = layout;
}

void MessageFormat::CheckWritable() const {
  if (unwritable_) throw Error(*unwritable_);
}

uint64_t MessageFormat::CountRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const {
  uint64_t rows = 0;
  for (const BatchedMessage& message : MessagesOf(bytes, keys_.size()))
    rows += std::max<uint64_t>(rows_->CountRows(message.payload, std::nullopt), 1);
  return rows;
}

engine::Decoded MessageFormat::Decode(const Payload& payload, std::optional<std::string_view> /*header*/,
                                      memory::Pool& pool) const {
  return Decoder(*this, payload, pool).Run();
}

MessageBatch::MessageBatch(const MessageFormat& format, size_t full_bytes)
    : format_(format), bounds_(format.rows()->row_bounds()), full_bytes_(full_bytes) {}

bool MessageBatch::AddPayload(std::string_view payload, uint32_t line) {
  if (payload.empty() && bounds_ != RowBounds::kMessage) return false;
  if (count_ == 0) payloads_.reserve(usual_bytes_ + usual_bytes_ / 4);
  const size_t start = payloads_.size();
  payloads_ += payload;
  if (bounds_ == RowBounds::kLineEnd && !payload.ends_with('\n')) payloads_ += '\n';
  AppendNumber(static_cast<uint32_t>(payloads_.size() - start), entries_);
  AppendNumber(line, entries_);
  ++count_;
  return true;
}

void MessageBatch::AddValue(const MetadataValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    AppendNumber<uint32_t>(sizeof(*number), entries_);
    AppendNumber(*number, entries_);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    AppendNumber(static_cast<uint32_t>(text->size()), entries_);
    entries_ += *text;
  } else {
    AppendNumber(kNullValue, entries_);
  }
}

std::string MessageBatch::Finish() {
  AppendNumber(static_cast<uint32_t>(payloads_.size()), entries_);
  usual_bytes_ = bytes();
  std::string batch = std::exchange(payloads_, {});
  batch += entries_;
  if (batch.capacity() > 2 * batch.size()) batch.shrink_to_fit();  // It may be held for long.
  entries_.clear();
  count_ = 0;
  return batch;
}

}  // namespace penstock::ingress
