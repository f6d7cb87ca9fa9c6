#include "engine/data/fields.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "engine/kernels/vectorised.h"

namespace penstock::engine {
namespace {

constexpr auto kEveryRow = [] {
  std::array<uint32_t, kBatchRows> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

// Returns whether any of the rows is NULL, which costs little while their records are at hand.
template <typename Held, typename RecordAt, typename Read>
bool LoadValues(const Field& field, size_t count, RecordAt record_at, Read read, Vector& out) {
  Held* __restrict values = out.values<Held>();
  const size_t offset = field.offset;
  const size_t null_offset = field.null_offset;
  if (!field.nullable()) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) values[i] = read(record_at(i) + offset);
    return false;
  }
  std::byte any_null{};
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    const std::byte* record = record_at(i);
    any_null |= record[null_offset];
    values[i] = read(record + offset);
  }
  return any_null != std::byte{0};
}

[[gnu::always_inline]] inline Text Unpadded(const std::byte* chars, size_t width) {
  uint64_t last = 0;
  while (width >= sizeof(last) && (last = LoadUnaligned<uint64_t>(chars + width - sizeof(last))) == 0)
    width -= sizeof(last);
  if (last != 0) width -= std::countl_zero(last) / 8;
  while (last == 0 && width > 0 && chars[width - 1] == std::byte{0}) --width;
  return Text({reinterpret_cast<const char*>(chars), width});
}

template <typename RecordAt>
bool LoadValues(const Field& field, size_t count, RecordAt record_at, Vector& out) {
  const auto load = [&]<typename Stored, typename Held>(Stored, Held) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a TINYINT is a number.
    const auto read = [](const std::byte* at) -> Held { return LoadUnaligned<Stored>(at); };
    return LoadValues<Held>(field, count, record_at, read, out);
  };
  switch (field.encoding) {
    case Encoding::kBool:
      return LoadValues<uint8_t>(
          field, count, record_at, [](const std::byte* at) { return *at != std::byte{0}; }, out);
    case Encoding::kInt8:
      return load(int8_t{}, int64_t{});
    case Encoding::kInt16:
      return load(int16_t{}, int64_t{});
    case Encoding::kInt32:
      return load(int32_t{}, int64_t{});
    case Encoding::kInt64:
      return load(int64_t{}, int64_t{});
    case Encoding::kFloat:
      return load(float{}, double{});
    case Encoding::kDouble:
      return load(double{}, double{});
    case Encoding::kInt128:
      return load(Int128{}, Int128{});
    case Encoding::kText:
      return load(Text{}, Text{});
    case Encoding::kChars:
      break;
  }
  const auto read = [width = field.width](const std::byte* at) { return Unpadded(at, width); };
  return LoadValues<Text>(field, count, record_at, read, out);
}

using FourWords = int64_t __attribute__((vector_size(32)));
constexpr size_t kWordBytes = sizeof(int64_t);

// A 64-bit field of four records. Each is loaded with its neighbours, from where that puts it in its own
// lane, so nothing is read before the first or after the last.
void LoadFour(const std::byte* first, size_t stride, FourWords& out) {
  FourWords loaded[4];
#pragma GCC unroll 4
  for (size_t lane = 0; lane < 4; ++lane)
    std::memcpy(&loaded[lane], first + lane * (stride - kWordBytes), sizeof(FourWords));
  out = __builtin_shufflevector(__builtin_shufflevector(loaded[0], loaded[1], 0, 5, 2, 3),
                                __builtin_shufflevector(loaded[2], loaded[3], 0, 1, 2, 7), 0, 1, 6, 7);
}

bool IsWord(const Field& field) {
  return (field.encoding == Encoding::kInt64 || field.encoding == Encoding::kDouble) &&
         (!field.nullable() || field.null_offset == field.offset + kWordBytes);
}

// Calls visit(i, words) for four rows at a time, the last of which may overlap those before. Requires
// IsWord and four rows. Returns whether any is NULL.
template <typename Visit>
bool ForEachFour(const Field& field, const std::byte* first, size_t stride, size_t count, Visit visit) {
  first += field.offset;
  const bool nullable = field.nullable();
  FourWords flags = {};
  const auto step = [&](size_t i) {
    FourWords words;
    LoadFour(first + i * stride, stride, words);
    visit(i, words);
    if (!nullable) return;
    LoadFour(first + i * stride + 1, stride, words);  // The flag is then the top byte.
    flags |= words;
  };
  const size_t last = count - 4;
#pragma GCC unroll 2
  for (size_t i = 0; i < last; i += 4) step(i);
  step(last);
  return (flags[0] | flags[1] | flags[2] | flags[3]) >> 56 != 0;
}

template <typename RecordAt>
void LoadNulls(const Field& field, size_t count, RecordAt record_at, Vector& out) {
  const size_t null_offset = field.null_offset;
  uint8_t* nulls = out.OverwriteNulls();
  for (size_t i = 0; i < count; ++i) nulls[i] = static_cast<uint8_t>(record_at(i)[null_offset]);
}

template <typename RecordAt>
void Load(const Field& field, size_t count, RecordAt record_at, Vector& out) {
  out.ClearNulls();
  if (LoadValues(field, count, record_at, out)) LoadNulls(field, count, record_at, out);
}

template <typename Stored, typename Held, typename RowAt>
void StoreValues(const Vector& vector, size_t count, RowAt row_at, std::byte* at, size_t stride) {
  const Held* values = vector.values<Held>();
#pragma GCC unroll 4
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
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) null_at[i * stride] = std::byte{nulls[row_at(i)]};
}

}  // namespace

void LoadField(const Field& field, const std::byte* first, size_t stride, size_t count, Vector& out) {
  if (IsWord(field) && count >= 4) {
    out.ClearNulls();
    const bool any_null = Vectorised([=, values = out.values<int64_t>()] {
      return ForEachFour(field, first, stride, count, [=](size_t i, const FourWords& words) {
        std::memcpy(values + i, &words, sizeof(words));
      });
    });
    if (any_null) LoadNulls(field, count, [=](size_t i) { return first + i * stride; }, out);
    return;
  }
  Load(field, count, [=](size_t i) { return first + i * stride; }, out);
}

void LoadField(const Field& field, const std::byte* first, size_t stride, std::span<const uint32_t> rows,
               Vector& out) {
  Load(field, rows.size(), [=](size_t i) { return first + rows[i] * stride; }, out);
}

void LoadField(const Field& field, std::span<const Pair> pairs, Vector& out) {
  Load(field, pairs.size(), [=](size_t i) { return pairs[i].record; }, out);
}

std::optional<IntRange> RangeOfField(const Field& field, const std::byte* first, size_t stride,
                                     size_t count) {
  if (!IsWord(field) || count < 4) return std::nullopt;
  return Vectorised([=]() -> std::optional<IntRange> {
    FourWords least = FourWords{} + INT64_MAX;
    FourWords greatest = FourWords{} + INT64_MIN;
    const bool any_null = ForEachFour(field, first, stride, count, [&](size_t /*i*/, const FourWords& words) {
      least = words < least ? words : least;
      greatest = words > greatest ? words : greatest;
    });
    if (any_null) return std::nullopt;
    return IntRange{std::min({least[0], least[1], least[2], least[3]}),
                    std::max({greatest[0], greatest[1], greatest[2], greatest[3]})};
  });
}

IntRange RangeOf(std::span<const int64_t> values) {
  const Field whole{Type::kBigInt, Encoding::kInt64, 0, kWordBytes};
  if (const auto range = RangeOfField(whole, std::as_bytes(values).data(), kWordBytes, values.size()))
    return *range;
  return {std::ranges::min(values), std::ranges::max(values)};
}

void RepeatField(const Field& field, const std::byte* record, size_t count, Vector& out) {
  LoadField(field, record, 0, 1, out);
  WithLane(out.lane(), [&]<typename T>(T) {
    Vectorised([=, values = out.values<T>()] { std::fill_n(values, count, T(values[0])); });
  });
  if (out.may_have_nulls()) std::fill_n(out.OverwriteNulls(), count, 1);
}

void StoreField(const Field& field, const Vector& values, size_t count, std::byte* first, size_t stride,
                TextArena& texts) {
  Store(field, values, count, [](size_t i) { return i; }, first, stride, texts);
}

void StoreField(const Field& field, const Vector& values, std::span<const uint32_t> rows, std::byte* first,
                size_t stride, TextArena& texts) {
  if (rows.data() == kEveryRow.data()) return StoreField(field, values, rows.size(), first, stride, texts);
  Store(field, values, rows.size(), [=](size_t i) { return rows[i]; }, first, stride, texts);
}

std::span<const uint32_t> EveryRow(size_t count) { return std::span(kEveryRow).first(count); }

void CopyTexts(const Layout& layout, std::byte* first, size_t count, TextArena& texts) {
  for (const Field& field : layout.fields) {
    if (field.encoding != Encoding::kText) continue;
    for (std::byte* at = first + field.offset; at < first + count * layout.stride; at += layout.stride) {
      const auto text = LoadUnaligned<Text>(at);
      if (!text.is_inline()) StoreUnaligned(at, texts.Copy(text.view()));
    }
  }
}

}  // namespace penstock::engine
