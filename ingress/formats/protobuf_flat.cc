#include "ingress/formats/protobuf_flat.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

// Of a Timestamp that has just its two fields, in order.
bool ReadUsualTimestamp(const char* at, const char* end, const char* limit, EventTime& time) {
  constexpr char kSecondsTag = 1 << 3, kNanosTag = 2 << 3;
  uint64_t seconds = 0;
  uint64_t nanos = 0;
  if (at < end && *at == kSecondsTag) at = ReadVarint(at + 1, limit, seconds);
  if (at != nullptr && at < end && *at == kNanosTag) at = ReadVarint(at + 1, limit, nanos);
  if (at != end || seconds > kLatestTimestamp / 1000 || nanos > 999'999'999) return false;
  time = static_cast<EventTime>(seconds * 1000 + nanos / 1'000'000);
  return true;
}

}  // namespace

FlatProtobufReader::FlatProtobufReader(const ProtoBinding& binding, std::vector<std::byte> empty_record,
                                       const std::vector<uint32_t>& needed, engine::BundleBuilder& builder)
    : row_(binding.row), empty_record_(std::move(empty_record)), builder_(builder) {
  uint64_t next_flag = 1;
  for (uint32_t i = 0; i < row_.fields.size(); ++i) {
    const BoundField& field = row_.fields[i];
    Step step{.action = ActionFor(field), .wire_type = field.wire_type, .enumeration = field.enumeration};
    if (i < row_.members) step.stored = binding.layout->fields[i];
    if (field.form == ProtoForm::kInteger)
      step.range = {static_cast<int64_t>(field.least), static_cast<int64_t>(field.greatest)};
    const bool is_needed = field.is_required || std::ranges::count(needed, i) != 0;
    if (is_needed || step.action == Action::kTimestamp) {
      step.flag = std::exchange(next_flag, next_flag << 1);
      is_usable_ &= step.flag != 0;
    }
    if (is_needed) needed_flags_ |= step.flag;
    if (field.number >= row_.by_low_number.size()) continue;
    steps_.resize(std::max<size_t>(steps_.size(), field.number + 1));
    steps_[field.number] = step;
  }
}

FlatProtobufReader::Action FlatProtobufReader::ActionFor(const BoundField& field) {
  if (field.is_repeated || !field.rivals.empty()) return Action::kLeave;
  switch (field.form) {
    case ProtoForm::kUnread:
      return field.enumeration == nullptr ? Action::kNote : Action::kLeave;
    case ProtoForm::kBoolean:
      return Action::kBoolean;
    case ProtoForm::kInteger:
      if (field.enumeration != nullptr && field.enumeration->is_closed) return Action::kLeave;
      if (field.kind == ProtoKind::kSInt32 || field.kind == ProtoKind::kSInt64) return Action::kZigzag;
      return field.kind == ProtoKind::kSFixed32 ? Action::kSFixed32 : Action::kInteger;
    case ProtoForm::kReal:
      return field.kind == ProtoKind::kFloat && field.type.id == TypeId::kDouble ? Action::kWiden
                                                                                 : Action::kAsItIs;
    case ProtoForm::kString:
      return Action::kString;
    case ProtoForm::kEnumName:
      return Action::kEnumName;
    case ProtoForm::kTimestamp:
      return field.wire_type == WireType::kBytes ? Action::kTimestamp : Action::kLeave;
    default:
      return Action::kLeave;
  }
}

[[gnu::always_inline]] inline bool FlatProtobufReader::Store(const Step& step, uint64_t bits,
                                                             const char* data, const char* limit,
                                                             std::byte* record) {
  std::byte* const at = record + step.stored.offset;
  auto integer = static_cast<int64_t>(bits);
  switch (step.action) {
    case Action::kZigzag:
      integer = static_cast<int64_t>((bits >> 1) ^ (0 - (bits & 1)));
      return step.range.Contains(integer) && StoreInteger(step.stored, integer, record);
    case Action::kSFixed32:
      integer = static_cast<int32_t>(bits);
      [[fallthrough]];
    case Action::kInteger:
      return step.range.Contains(integer) && StoreInteger(step.stored, integer, record);
    case Action::kBoolean:
      engine::StoreUnaligned(at, bits != 0);
      return true;
    case Action::kAsItIs:
      StoreInteger(step.stored, integer, record);
      return true;
    case Action::kWiden:
      engine::StoreUnaligned<double>(at, std::bit_cast<float>(static_cast<uint32_t>(bits)));
      return true;
    case Action::kString:
      engine::StoreUnaligned(at, builder_.texts().Copy({data, bits}));
      return IsUtf8({data, bits});
    case Action::kEnumName: {
      const auto named = step.enumeration->names.find(static_cast<int32_t>(integer));
      if (named == step.enumeration->names.end() || named->first != integer) return false;
      engine::StoreUnaligned(at, builder_.texts().Copy(named->second));
      return true;
    }
    case Action::kTimestamp:
      return ReadUsualTimestamp(data, data + bits, limit, integer) &&
             StoreInteger(step.stored, integer, record);
    default:
      return step.action == Action::kNote;
  }
}

// Varints are read as if the message went on to `limit`, which lets even its last be loaded at once.
[[gnu::always_inline]] inline bool FlatProtobufReader::ReadMessage(std::string_view message,
                                                                   const char* limit, std::byte* record) {
  const Step* const steps = steps_.data();
  const size_t step_count = steps_.size();
  const char* const end = message.data() + message.size();
  uint64_t flags = 0;
  for (const char* at = message.data(); at != end;) {
    uint64_t tag = 0;
    uint64_t bits = 0;
    at = ReadVarint(at, limit, tag);
    if (at == nullptr) return false;
    const auto type = static_cast<WireType>(tag & 7);
    if (type == WireType::kVarint || type == WireType::kBytes) {
      at = ReadVarint(at, limit, bits);
    } else if (type == WireType::kFixed64) {
      at = ReadFixed<uint64_t>(at, limit, bits);
    } else {
      at = type == WireType::kFixed32 ? ReadFixed<uint32_t>(at, limit, bits) : nullptr;
    }
    if (at == nullptr || at > end) return false;
    const char* const data = at;
    if (type == WireType::kBytes) {
      if (bits > static_cast<size_t>(end - at)) return false;
      at += bits;
    }

    const uint64_t number = tag >> 3;
    if (number >= step_count || steps[number].action == Action::kSkip) {
      if (number == 0 || tag > UINT32_MAX || row_.Find(number) != BoundMessage::kNoField) return false;
      continue;
    }
    const Step& step = steps[number];
    if (type != step.wire_type || (flags & step.flag) != 0) return false;
    flags |= step.flag;
    ClearNull(step.stored, record);
    if (!Store(step, bits, data, limit, record)) return false;
  }
  return (flags & needed_flags_) == needed_flags_;
}

size_t FlatProtobufReader::Read(std::string_view& run) {
  const size_t rows_before = builder_.size();
  const char* const limit = run.data() + run.size();
  std::string_view rest = run;
  for (std::string_view message; is_usable_ && TakeDelimited(rest, message); run = rest) {
    std::byte* const record = builder_.Append();
    std::memcpy(record, empty_record_.data(), empty_record_.size());
    if (ReadMessage(message, limit, record)) continue;
    builder_.DropLast();
    break;
  }
  return builder_.size() - rows_before;
}

}  // namespace penstock::ingress
