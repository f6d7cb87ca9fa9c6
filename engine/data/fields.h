#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/data/layout.h"
#include "engine/data/vector.h"
#include "engine/kernels/kernels.h"

// Moves one field between records and a vector, for at most kBatchRows rows. Loaded strings borrow
// from the records.
namespace penstock::engine {

// From `count` consecutive records.
void LoadField(const Field& field, const std::byte* first, size_t stride, size_t count, Vector& out);
// From the records at the given row numbers.
void LoadField(const Field& field, const std::byte* first, size_t stride, std::span<const uint32_t> rows,
               Vector& out);
// From the records that `pairs` point to.
void LoadField(const Field& field, std::span<const Pair> pairs, Vector& out);

// From one record, `count` times.
void RepeatField(const Field& field, const std::byte* record, size_t count, Vector& out);

// Of an integer field in any number of consecutive records. Empty if one is NULL, or if there is no quick
// way.
std::optional<IntRange> RangeOfField(const Field& field, const std::byte* first, size_t stride, size_t count);

// Of one or more values.
IntRange RangeOf(std::span<const int64_t> values);

// Into `count` consecutive records, copying long strings to `texts`. The values fit the field, and
// are NULL only if it is nullable; the caller has seen to both.
void StoreField(const Field& field, const Vector& values, size_t count, std::byte* first, size_t stride,
                TextArena& texts);
// The same for some of the vector's rows.
void StoreField(const Field& field, const Vector& values, std::span<const uint32_t> rows, std::byte* first,
                size_t stride, TextArena& texts);

// The rows from 0 to `count`, as a list that StoreField knows not to look at.
std::span<const uint32_t> EveryRow(size_t count);

// Gives any number of consecutive records copies of their long strings.
void CopyTexts(const Layout& layout, std::byte* first, size_t count, TextArena& texts);

}  // namespace penstock::engine
