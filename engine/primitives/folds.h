#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "engine/data/layout.h"
#include "engine/data/text.h"
#include "engine/primitives/key_codec.h"

// The arithmetic of each mergeable reduction, which reduction.cc makes loops of.
namespace penstock::engine::folds {

inline constexpr Type kWideType{TypeId::kDecimal, kMaxDecimalPrecision};

// The type that stores T with no conversion.
template <typename T>
constexpr Type kTypeOf = std::is_same_v<T, uint8_t>   ? Type::kBoolean
                         : std::is_same_v<T, int64_t> ? Type::kBigInt
                         : std::is_same_v<T, double>  ? Type::kDouble
                         : std::is_same_v<T, Int128>  ? kWideType
                                                      : Type::kString;

template <typename T>
T Owned(const T& value, TextArena& texts) {
  if constexpr (std::is_same_v<T, Text>) {
    return texts.Copy(value.view());
  } else {
    return value;
  }
}

// A fold has an Input, a State that is all zero bytes for no rows and is declared by AddFields, and
// an Output. Add takes in a value, Merge another state, and Result says whether there is an output.

struct CountFold {
  using Input = uint8_t;  // Never looked at, so any lane will do.
  using State = int64_t;
  using Output = int64_t;
  static void AddFields(Layout& layout) { layout.Add(Type::kBigInt, false); }
  template <typename T>
  static void Add(State& state, const T& /*value*/, TextArena& /*texts*/) {
    ++state;
  }
  static void Merge(State& state, const State& other) { state += other; }
  static bool Result(const State& state, Output& out) {
    out = state;
    return true;
  }
};

// For an argument that is never NULL.
template <typename In, typename Sum>
struct PlainSumFold {
  using Input = In;
  using State = Sum;
  using Output = Sum;
  static void AddFields(Layout& layout) { layout.Add(kTypeOf<Sum>, false); }
  static void Add(State& state, In value, TextArena& /*texts*/) { state += value; }
  static void Merge(State& state, const State& other) { state += other; }
  static bool Result(const State& state, Output& out) {
    out = state;
    return true;
  }
};

template <typename In, typename Sum>
struct SumFold {
  using Input = In;
  struct __attribute__((packed)) State {
    Sum sum;
    uint8_t seen;
  };
  using Output = Sum;
  static void AddFields(Layout& layout) {
    layout.Add(kTypeOf<Sum>, false);
    layout.Add(Type::kBoolean, false);
  }
  static void Add(State& state, In value, TextArena& /*texts*/) { state = {state.sum + value, 1}; }
  static void Merge(State& state, const State& other) {
    state = {state.sum + other.sum, static_cast<uint8_t>(state.seen | other.seen)};
  }
  static bool Result(const State& state, Output& out) {
    out = state.sum;
    return state.seen != 0;
  }
};

// Counts how often the sum has wrapped, so that whether it fits does not depend on the rows' order.
struct DecimalSumFold {
  using Input = Int128;
  struct __attribute__((packed)) State {
    Int128 sum;
    int64_t wraps;
    uint8_t seen;
  };
  using Output = Int128;
  static void AddFields(Layout& layout) {
    for (const Type type : {kWideType, Type::kBigInt, Type::kBoolean}) layout.Add(type, false);
  }
  static void Add(State& state, Int128 value, TextArena& /*texts*/) { Merge(state, {value, 0, 1}); }
  static void Merge(State& state, const State& other) {
    Int128 sum = 0;
    const int wrap = !__builtin_add_overflow(state.sum, other.sum, &sum) ? 0 : other.sum < 0 ? -1 : 1;
    state = {sum, state.wraps + other.wraps + wrap, static_cast<uint8_t>(state.seen | other.seen)};
  }
  static bool Result(const State& state, Output& out) {
    out = state.wraps == 0 ? state.sum : PowerOfTen(kMaxDecimalPrecision);
    return state.seen != 0;
  }
};

template <typename T, bool kGreatest>
struct ExtremeFold {
  using Input = T;
  struct State {
    std::byte value[sizeof(T)];
    uint8_t seen;
  };
  using Output = T;
  static void AddFields(Layout& layout) {
    layout.Add(kTypeOf<T>, false);
    layout.Add(Type::kBoolean, false);
  }
  static bool Beats(const T& value, const State& state) {
    if (state.seen == 0) return true;
    const T best = LoadUnaligned<T>(state.value);
    if constexpr (std::is_same_v<T, double>) {
      return kGreatest ? OrderedBits(best) < OrderedBits(value) : OrderedBits(value) < OrderedBits(best);
    } else {
      return kGreatest ? best < value : value < best;
    }
  }
  static void Add(State& state, const T& value, TextArena& texts) {
    if (!Beats(value, state)) return;
    if constexpr (std::is_same_v<T, Text>) {
      // The old string's bytes are ours. Reusing them keeps a rising column from filling the arena.
      const Text old = LoadUnaligned<Text>(state.value);
      if (!value.is_inline() && value.size() <= old.size()) {
        char* bytes = const_cast<char*>(old.view().data());
        StoreUnaligned(state.value, Text({bytes, value.view().copy(bytes, value.size())}));
        return;
      }
    }
    StoreUnaligned(state.value, Owned(value, texts));
    state.seen = 1;
  }
  static void Merge(State& state, const State& other) {
    if (other.seen != 0 && Beats(LoadUnaligned<T>(other.value), state)) state = other;
  }
  static bool Result(const State& state, Output& out) {
    out = LoadUnaligned<T>(state.value);
    return state.seen != 0;
  }
};

}  // namespace penstock::engine::folds
