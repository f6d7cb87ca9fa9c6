#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

#include "engine/base/type.h"
#include "engine/data/text.h"

namespace penstock::engine {

// Rows that a pipeline carries at a time: enough to amortise a call, few enough to stay in cache.
inline constexpr size_t kBatchRows = 1024;

// Calls `function` with a value of the C++ type that holds `lane`.
template <typename Function>
decltype(auto) WithLane(Lane lane, Function&& function) {
  switch (lane) {
    case Lane::kBool:
      return function(uint8_t{});
    case Lane::kInt:
      return function(int64_t{});
    case Lane::kReal:
      return function(double{});
    case Lane::kWide:
      return function(Int128{});
    case Lane::kText:
      break;
  }
  return function(Text{});
}

// Room for one column of a batch; whoever holds it knows how many rows are filled. Booleans and
// null flags are 0 or 1. The value under a NULL means nothing but is safe to read. Long strings
// are borrowed. Used by one thread at a time.
class Vector {
 public:
  explicit Vector(Lane lane);

  Lane lane() const { return lane_; }
  template <typename T>
  T* values() {
    return reinterpret_cast<T*>(storage_.get() + kBatchRows);
  }
  template <typename T>
  const T* values() const {
    return reinterpret_cast<const T*>(storage_.get() + kBatchRows);
  }

  // False promises that no row is NULL; true promises nothing.
  bool may_have_nulls() const { return may_have_nulls_; }
  // A flag a row, also when no row is NULL.
  const uint8_t* nulls() const { return may_have_nulls_ ? flags() : kNoNulls; }
  bool IsNull(size_t row) const { return may_have_nulls_ && flags()[row] != 0; }

  void ClearNulls() { may_have_nulls_ = false; }
  // The caller then sets the flag of every row.
  uint8_t* OverwriteNulls() {
    may_have_nulls_ = true;
    return flags();
  }
  void SetNull(size_t row) {
    if (!may_have_nulls_) std::memset(OverwriteNulls(), 0, kBatchRows);
    flags()[row] = 1;
  }

  // Row i becomes row rows[i] of `from`, which may be this vector if `rows` ascend strictly.
  void Gather(const Vector& from, std::span<const uint32_t> rows);
  void CopyFrom(const Vector& from, size_t count);

 private:
  static constexpr uint8_t kNoNulls[kBatchRows] = {};
  uint8_t* flags() const { return storage_.get(); }

  Lane lane_;
  bool may_have_nulls_ = false;
  std::unique_ptr<uint8_t[]> storage_;  // The null flags, then the values.
};

using Columns = std::span<const Vector* const>;

}  // namespace penstock::engine
