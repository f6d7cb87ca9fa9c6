#include "ingress/formats/protobuf_encoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "engine/base/value_text.h"
#include "engine/expression/nested.h"
#include "engine/expression/strings.h"

namespace penstock::ingress {
namespace {

// Writes what protobuf's own libraries would: fields by number, and no default value that goes without
// saying. Its methods throw Error for a value that its field cannot hold.
class ProtobufEncoder {
 public:
  ProtobufEncoder(const ProtoBinding& binding, std::string& out) : binding_(binding), out_(out) {}

  void WriteRow(const std::vector<engine::Member>& columns) {
    const size_t start = BeginLength();
    WriteFields(binding_.row, columns);
    EndLength(start);
    if (out_.size() - start > kMostRowBytes)
      throw Error("a protobuf message cannot be longer than " + std::to_string(kMostRowBytes >> 20) + " MiB");
  }

 private:
  [[noreturn]] static void Refuse(const BoundField& field, const std::string& cause) {
    throw Error("cannot write the protobuf field " + Quoted(field.name) + ": " + cause);
  }

  // Most lengths take the one byte that is kept for them.
  size_t BeginLength() {
    out_ += '\0';
    return out_.size() - 1;
  }
  void EndLength(size_t start) {
    const size_t length = out_.size() - start - 1;
    if (length < 0x80) {
      out_[start] = static_cast<char>(length);
      return;
    }
    std::string varint;
    AppendVarint(length, varint);
    out_.replace(start, 1, varint);
  }

  void WriteTag(const BoundField& field, WireType type) {
    AppendVarint(uint64_t{field.number} << 3 | static_cast<uint8_t>(type), out_);
  }

  template <typename Members>
  void WriteFields(const BoundMessage& message, const Members& members) {
    for (const uint32_t index : message.in_wire_order) {
      const BoundField& field = message.fields[index];
      const engine::Member value = index < message.members ? members[index] : std::nullopt;
      if (!value) {
        if (field.is_required)
          Refuse(field,
                 index < message.members ? "it is required, and NULL" : "it is required, and has no column");
        continue;
      }
      // As in Flink, the last of a oneof's columns that is not NULL counts.
      if (std::ranges::any_of(field.rivals, [&](uint32_t rival) { return rival > index && members[rival]; }))
        continue;
      field.is_repeated ? WriteRepeated(field, engine::Nested(*value))
                        : WriteField(field, value, !field.has_presence);
    }
  }

  void WriteRepeated(const BoundField& field, const engine::Nested& values) {
    if (field.form == ProtoForm::kMapEntry) {
      for (size_t i = 0; i < values.size(); i += 2) {
        WriteTag(field, WireType::kBytes);
        const size_t start = BeginLength();
        WriteField(field.inner.fields[0], values[i]);
        WriteField(field.inner.fields[1], values[i + 1]);
        EndLength(start);
      }
    } else if (field.is_packed && values.size() != 0) {
      WriteTag(field, WireType::kBytes);
      const size_t start = BeginLength();
      for (size_t i = 0; i < values.size(); ++i) WriteBits(field, BitsOf(field, values[i]));
      EndLength(start);
    } else {
      for (size_t i = 0; i < values.size(); ++i) WriteField(field, values[i]);
    }
  }

  // A NULL, which an array or a map cannot leave out, is written as the default value.
  void WriteField(const BoundField& field, engine::Member value, bool omits_default = false) {
    if (field.message != nullptr) return WriteMessage(field, value);
    if (field.wire_type == WireType::kBytes) {
      const std::string_view bytes = BytesOf(field, value);
      if (bytes.empty() && omits_default) return;
      WriteTag(field, WireType::kBytes);
      AppendVarint(bytes.size(), out_);
      out_ += bytes;
    } else if (const uint64_t bits = BitsOf(field, value); bits != 0 || !omits_default) {
      WriteTag(field, field.wire_type);
      WriteBits(field, bits);
    }
  }

  void WriteBits(const BoundField& field, uint64_t bits) {
    if (field.wire_type == WireType::kVarint) return AppendVarint(bits, out_);
    out_.append(reinterpret_cast<const char*>(&bits), field.wire_type == WireType::kFixed64 ? 8 : 4);
  }

  void WriteMessage(const BoundField& field, engine::Member value) {
    WriteTag(field, field.wire_type);
    const bool is_group = field.wire_type == WireType::kGroup;
    const size_t start = is_group ? 0 : BeginLength();
    if (field.form == ProtoForm::kRow) {
      WriteFields(field.inner, engine::Nested(value.value_or("")));
    } else if (field.form == ProtoForm::kWrapper) {
      WriteField(field.inner.fields[0], value, true);
    } else if (value) {
      const auto time = engine::MemberAs<EventTime>(*value);
      const int64_t seconds = FloorDivide(time, 1000);
      const int64_t nanos = (time - seconds * 1000) * 1'000'000;
      WriteField(field.inner.fields[0], AsMember(seconds), true);
      WriteField(field.inner.fields[1], AsMember(nanos), true);
    }
    is_group ? WriteTag(field, WireType::kGroupEnd) : EndLength(start);
  }

  static engine::Member AsMember(const int64_t& value) {
    return std::string_view(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  std::string_view BytesOf(const BoundField& field, engine::Member value) {
    if (field.form == ProtoForm::kString) return value.value_or(binding_.null_string);
    try {
      return engine::DecodeBase64(bytes_, value.value_or(""));
    } catch (const Error& error) {
      Refuse(field, error.what());
    }
  }

  static uint64_t BitsOf(const BoundField& field, engine::Member value) {
    if (!value) return field.default_bits;
    switch (field.form) {
      case ProtoForm::kBoolean:
        return engine::MemberAs<uint8_t>(*value);
      case ProtoForm::kReal:
        return BitsOfReal(field, engine::MemberAs<double>(*value));
      case ProtoForm::kEnumName:
        return BitsOfInteger(field, NumberNamed(field, *value));
      case ProtoForm::kDecimal:
        return BitsOfInteger(field, engine::MemberAs<Int128>(*value));
      default:
        return BitsOfInteger(field, engine::MemberAs<int64_t>(*value));
    }
  }

  static uint64_t BitsOfReal(const BoundField& field, double value) {
    if (field.kind == ProtoKind::kDouble) return std::bit_cast<uint64_t>(value);
    const auto narrow = static_cast<float>(value);
    if (std::isinf(narrow) && !std::isinf(value)) {
      std::string text;
      AppendDouble(value, text);
      Refuse(field, text + " is out of range for a field of type float");
    }
    return std::bit_cast<uint32_t>(narrow);
  }

  static uint64_t BitsOfInteger(const BoundField& field, Int128 value) {
    if (value < field.least || value > field.greatest) Refuse(field, WhyOutOfRange(field, value));
    const auto bits = static_cast<uint64_t>(value);
    if (field.enumeration != nullptr && field.enumeration->is_closed &&
        !field.enumeration->names.contains(static_cast<int32_t>(value)))
      Refuse(field, field.type_name + " has no value " + std::to_string(static_cast<int32_t>(value)));
    const bool zigzags = field.kind == ProtoKind::kSInt32 || field.kind == ProtoKind::kSInt64;
    return zigzags ? (bits << 1) ^ (value < 0 ? UINT64_MAX : 0) : bits;
  }

  static int64_t NumberNamed(const BoundField& field, std::string_view name) {
    const auto& numbers = field.enumeration->numbers;
    if (const auto named = numbers.find(name); named != numbers.end()) return named->second;
    // That is how a number with no name is read.
    if (const std::optional<int64_t> number = ParseInteger(name)) return *number;
    Refuse(field, field.type_name + " has no value " + Quoted(name));
  }

  const ProtoBinding& binding_;
  std::string& out_;
  std::string bytes_;
};

}  // namespace

void EncodeProtobuf(const ProtoBinding& binding, engine::Columns columns, size_t rows, std::string& out) {
  ProtobufEncoder encoder(binding, out);
  std::vector<engine::Member> values(columns.size());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < columns.size(); ++i) values[i] = engine::MemberAt(*columns[i], row);
    encoder.WriteRow(values);
  }
}

}  // namespace penstock::ingress
