#include "engine/data/fields.h"

#include <algorithm>

namespace penstock::engine {
namespace {

template <typename Stored, typename Held, typename RecordAt>
void LoadValues(size_t offset, size_t count, RecordAt record_at, Vector& out) {
  Held* values = out.values<Held>();
  for (size_t i = 0; i < count; ++i) {
    values[i] = LoadUnaligned<Stored>(record_at(i) + offset);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <typename RecordAt>
void Load(const Field& field, size_t count, RecordAt record_at, Vector& out) {
  const size_t offset = field.offset;
  switch (field.encoding) {
    case Encoding::kBool: {
      uint8_t* values = out.values<uint8_t>();
      for (size_t i = 0; i < count; ++i) values[i] = record_at(i)[offset] != std::byte{0};
      break;
    }
    case Encoding::kInt8:
      LoadValues<int8_t, int64_t>(offset, count, record_at, out);
      break;
    case Encoding::kInt16:
      LoadValues<int16_t, int64_t>(offset, count, record_at, out);
      break;
    case Encoding::kInt32:
      LoadValues<int32_t, int64_t>(offset, count, record_at, out);
      break;
    case Encoding::kInt64:
      LoadValues<int64_t, int64_t>(offset, count, record_at, out);
      break;
    case Encoding::kFloat:
      LoadValues<float, double>(offset, count, record_at, out);
      break;
    case Encoding::kDouble:
      LoadValues<double, double>(offset, count, record_at, out);
      break;
    case Encoding::kInt128:
      LoadValues<Int128, Int128>(offset, count, record_at, out);
      break;
    case Encoding::kText:
      LoadValues<Text, Text>(offset, count, record_at, out);
      break;
    case Encoding::kChars:
      for (size_t i = 0; i < count; ++i) {
        const std::string_view padded(reinterpret_cast<const char*>(record_at(i) + offset), field.width);
        out.values<Text>()[i] = Text(padded.substr(0, padded.find_last_not_of('\0') + 1));
      }
      break;
  }
  uint8_t any_null = 0;
  if (field.nullable()) {
    const size_t null_offset = field.null_offset;
    uint8_t* nulls = out.OverwriteNulls();
    for (size_t i = 0; i < count; ++i) any_null |= nulls[i] = static_cast<uint8_t>(record_at(i)[null_offset]);
  }
  if (any_null == 0) out.ClearNulls();
}

template <typename Stored, typename Held, typename RowAt>
void StoreValues(const Vector& vector, size_t count, RowAt row_at, std::byte* at, size_t stride) {
  const Held* values = vector.values<Held>();
  for (size_t i = 0; i < count; ++i) StoreUnaligned(at + i * stride, static_cast<Stored>(values[row_at(i)]));
}

template <typename RowAt>
void Store(const Field& field, const Vector& values, size_t count, RowAt row_at, std::byte* first,
           size_t stride, TextArena& texts) {
  std::byte* at = first + field.offset;
  const uint8_t* nulls = values.nulls();
  switch (field.encoding) {
    case Encoding::kBool:
      StoreValues<uint8_t, uint8_t>(values, count, row_at, at, stride);
      break;
    case Encoding::kInt8:
      StoreValues<int8_t, int64_t>(values, count, row_at, at, stride);
      break;
    case Encoding::kInt16:
      StoreValues<int16_t, int64_t>(values, count, row_at, at, stride);
      break;
    case Encoding::kInt32:
      StoreValues<int32_t, int64_t>(values, count, row_at, at, stride);
      break;
    case Encoding::kInt64:
      StoreValues<int64_t, int64_t>(values, count, row_at, at, stride);
      break;
    case Encoding::kFloat:
      StoreValues<float, double>(values, count, row_at, at, stride);
      break;
    case Encoding::kDouble:
      StoreValues<double, double>(values, count, row_at, at, stride);
      break;
    case Encoding::kInt128:
      StoreValues<Int128, Int128>(values, count, row_at, at, stride);
      break;
    case Encoding::kText:
      for (size_t i = 0; i < count; ++i) {
        const Text& text = values.values<Text>()[row_at(i)];
        StoreUnaligned(at + i * stride, text.is_inline() ? text : texts.Copy(text.view()));
      }
      break;
    case Encoding::kChars:
      for (size_t i = 0; i < count; ++i) {
        std::memset(at + i * stride, 0, field.width);
        values.values<Text>()[row_at(i)].view().copy(reinterpret_cast<char*>(at + i * stride), field.width);
      }
      break;
  }
  if (!field.nullable()) return;
  std::byte* null_at = first + field.null_offset;
  for (size_t i = 0; i < count; ++i) null_at[i * stride] = std::byte{nulls[row_at(i)]};
}

}  // namespace

void LoadField(const Field& field, const std::byte* first, size_t stride, size_t count, Vector& out) {
  Load(field, count, [=](size_t i) { return first + i * stride; }, out);
}

void LoadField(const Field& field, const std::byte* first, size_t stride, std::span<const uint32_t> rows,
               Vector& out) {
  Load(field, rows.size(), [=](size_t i) { return first + rows[i] * stride; }, out);
}

void LoadField(const Field& field, std::span<const Pair> pairs, Vector& out) {
  Load(field, pairs.size(), [=](size_t i) { return pairs[i].record; }, out);
}

void StoreField(const Field& field, const Vector& values, size_t count, std::byte* first, size_t stride,
                TextArena& texts) {
  Store(field, values, count, [](size_t i) { return i; }, first, stride, texts);
}

void StoreField(const Field& field, const Vector& values, std::span<const uint32_t> rows, std::byte* first,
                size_t stride, TextArena& texts) {
  Store(field, values, rows.size(), [=](size_t i) { return rows[i]; }, first, stride, texts);
}

}  // namespace penstock::engine
