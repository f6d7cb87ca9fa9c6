#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/data/bundle.h"
#include "engine/data/vector.h"
#include "engine/primitives/kpa.h"

// The paper's maintenance primitives, which go between records and pairs. Like all primitives they
// keep no state, run on the calling task, and throw nothing but memory::OutOfMemory.
namespace penstock::engine {

// Extract: appends a pair for each key, pointing at consecutive records from `first` on.
void Extract(std::span<const uint64_t> keys, const std::byte* first, size_t stride, Kpa& out,
             const memory::Allocator& allocator);

// Materialize, to a bundle: appends copies of the records of `pairs` to `out`, in that order.
// Long strings are shared.
void Materialize(std::span<const Pair> pairs, BundleBuilder& out);
// Materialize, to the vectors of a batch: field i of at most kBatchRows records goes to out[i].
void Materialize(std::span<const Pair> pairs, std::span<const Field> fields, std::span<Vector> out);

// KeySwap: makes `field`, which is NULL in none of the records, the resident key. The new keys
// order as the values do. Returns whether equal keys mean equal values; a long string or a wide
// decimal gives only its start.
bool KeySwap(std::span<Pair> pairs, const Field& field, bool descending);
// The same keys for the rows of a batch, whether or not they are NULL.
void OrderedKeys(const Vector& values, size_t count, bool descending, uint64_t* keys);

}  // namespace penstock::engine
