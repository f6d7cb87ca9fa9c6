#include "engine/primitives/reduction.h"

#include <algorithm>
#include <cmath>

#include "engine/base/error.h"

namespace penstock::engine {
namespace {

constexpr Type kWideType{TypeId::kDecimal, kMaxDecimalPrecision};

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

template <typename Fold>
class MergeableReducer final : public Reducer {
  using State = typename Fold::State;

 public:
  MergeableReducer(std::optional<size_t> argument, Layout& layout)
      : argument_(argument), offset_(layout.stride) {
    Fold::AddFields(layout);
    PENSTOCK_CHECK(layout.stride == offset_ + sizeof(State));
  }

  void Update(Columns columns, std::span<std::byte* const> records, TextArena& texts) const override {
    const size_t offset = offset_;
    ForEachValue(columns, records.size(), [&](size_t row, const auto& value) {
      std::byte* at = records[row] + offset;
      auto state = LoadUnaligned<State>(at);
      Fold::Add(state, value, texts);
      StoreUnaligned(at, state);
    });
  }

  void UpdateOne(Columns columns, size_t count, std::byte* record, TextArena& texts) const override {
    auto state = LoadUnaligned<State>(record + offset_);
    ForEachValue(columns, count, [&](size_t, const auto& value) { Fold::Add(state, value, texts); });
    StoreUnaligned(record + offset_, state);
  }

  void Finish(Groups& groups, size_t first, size_t count, Vector& out,
              Workspace& /*workspace*/) const override {
    out.ClearNulls();
    for (size_t i = 0; i < count; ++i) {
      State state{};
      for (const Pair& pair : groups[first + i])
        Fold::Merge(state, LoadUnaligned<State>(pair.record + offset_));
      if (!Fold::Result(state, out.values<typename Fold::Output>()[i])) out.SetNull(i);
    }
  }

 private:
  template <typename Function>
  void ForEachValue(Columns columns, size_t count, Function function) const {
    if (!argument_) {
      for (size_t i = 0; i < count; ++i) function(i, typename Fold::Input{});
      return;
    }
    const Vector& column = *columns[*argument_];
    const auto* values = column.values<typename Fold::Input>();
    if (!column.may_have_nulls()) {
      for (size_t i = 0; i < count; ++i) function(i, values[i]);
      return;
    }
    const uint8_t* nulls = column.nulls();
    for (size_t i = 0; i < count; ++i) {
      if (nulls[i] == 0) function(i, values[i]);
    }
  }

  std::optional<size_t> argument_;
  size_t offset_;
};

// Keeps each row's value in the row's own record, and sorts a group's values when it is finished.
template <typename T>
class SortingReducer : public Reducer {
 public:
  SortingReducer(size_t argument, Layout& layout)
      : argument_(argument), field_(layout.Add(kTypeOf<T>, true)) {}

  void Update(Columns columns, std::span<std::byte* const> records, TextArena& texts) const final {
    const T* values = columns[argument_]->template values<T>();
    const uint8_t* nulls = columns[argument_]->nulls();
    const Field field = field_;
    for (size_t i = 0; i < records.size(); ++i) {
      StoreUnaligned(records[i] + field.offset, Owned(values[i], texts));
      records[i][field.null_offset] = std::byte{nulls[i]};
    }
  }

  void UpdateOne(Columns /*columns*/, size_t /*count*/, std::byte* /*record*/,
                 TextArena& /*texts*/) const final {
    PENSTOCK_CHECK(!"a reduction that sorts is not mergeable");
  }

 protected:
  // The pairs of `group` whose values are not NULL, in ascending order.
  std::span<const Pair> SortValues(std::span<Pair> group, Workspace& workspace) const {
    const OrderKey order{.field = field_, .nulls_first = false};
    Refine(group, {&order, 1}, workspace);
    while (!group.empty() && field_.IsNull(group.back().record)) group = group.first(group.size() - 1);
    return group;
  }
  T ValueOf(const Pair& pair) const { return LoadUnaligned<T>(pair.record + field_.offset); }

 private:
  size_t argument_;
  Field field_;
};

template <typename T, typename Fold>
class DistinctReducer final : public SortingReducer<T> {
 public:
  using SortingReducer<T>::SortingReducer;

  void Finish(Groups& groups, size_t first, size_t count, Vector& out, Workspace& workspace) const override {
    TextArena unused(workspace.allocator);
    out.ClearNulls();
    for (size_t i = 0; i < count; ++i) {
      typename Fold::State state{};
      const std::span<const Pair> sorted = this->SortValues(groups[first + i], workspace);
      for (size_t j = 0; j < sorted.size(); ++j) {
        const T value = this->ValueOf(sorted[j]);
        if (j == 0 || !SameKey(value, this->ValueOf(sorted[j - 1]))) Fold::Add(state, value, unused);
      }
      if (!Fold::Result(state, out.values<typename Fold::Output>()[i])) out.SetNull(i);
    }
  }
};

class PercentileReducer final : public SortingReducer<double> {
 public:
  PercentileReducer(size_t argument, double fraction, Layout& layout)
      : SortingReducer(argument, layout), fraction_(fraction) {}

  void Finish(Groups& groups, size_t first, size_t count, Vector& out, Workspace& workspace) const override {
    out.ClearNulls();
    for (size_t i = 0; i < count; ++i) {
      const std::span<const Pair> sorted = SortValues(groups[first + i], workspace);
      if (sorted.empty()) {
        out.SetNull(i);
        continue;
      }
      const double place = static_cast<double>(sorted.size() - 1) * fraction_;
      const double lower = ValueOf(sorted[static_cast<size_t>(std::floor(place))]);
      const double upper = ValueOf(sorted[static_cast<size_t>(std::ceil(place))]);
      out.values<double>()[i] =
          lower == upper ? lower : (std::ceil(place) - place) * lower + (place - std::floor(place)) * upper;
    }
  }

 private:
  double fraction_;
};

template <typename T, typename Fold>
std::unique_ptr<Reducer> MakeFolding(const Reduction& reduction, Layout& layout) {
  if (reduction.distinct) return std::make_unique<DistinctReducer<T, Fold>>(*reduction.argument, layout);
  return std::make_unique<MergeableReducer<Fold>>(reduction.argument, layout);
}

}  // namespace

Type Reduction::ResultType() const {
  if (kind == Kind::kCount) return Type::kBigInt;
  if (kind != Kind::kSum) return argument_type;
  return argument_type.IsReal() ? Type::kDouble
                                : Type{TypeId::kDecimal, kMaxDecimalPrecision, argument_type.scale};
}

std::unique_ptr<Reducer> Reducer::Create(const Reduction& reduction, Layout& layout) {
  using Kind = Reduction::Kind;
  const Lane lane = reduction.argument_type.lane();
  if (reduction.kind == Kind::kPercentile) {
    return std::make_unique<PercentileReducer>(*reduction.argument, reduction.fraction, layout);
  }
  if (reduction.kind == Kind::kSum) {
    if (lane == Lane::kInt) return MakeFolding<int64_t, SumFold<int64_t, Int128>>(reduction, layout);
    if (lane == Lane::kReal) return MakeFolding<double, SumFold<double, double>>(reduction, layout);
    return MakeFolding<Int128, DecimalSumFold>(reduction, layout);
  }
  return WithLane(lane, [&]<typename T>(T) -> std::unique_ptr<Reducer> {
    if (reduction.kind == Kind::kCount) return MakeFolding<T, CountFold>(reduction, layout);
    if (reduction.kind == Kind::kMin) {
      return std::make_unique<MergeableReducer<ExtremeFold<T, false>>>(reduction.argument, layout);
    }
    return std::make_unique<MergeableReducer<ExtremeFold<T, true>>>(reduction.argument, layout);
  });
}

void KeyedReduce(const Reducers& reducers, Groups& groups, size_t first, size_t count, std::span<Vector> out,
                 Workspace& workspace) {
  for (size_t i = 0; i < reducers.size(); ++i) reducers[i]->Finish(groups, first, count, out[i], workspace);
}

void UnkeyedReduce(const Reducers& reducers, Columns columns, size_t count, std::byte* record,
                   TextArena& texts) {
  for (const auto& reducer : reducers) reducer->UpdateOne(columns, count, record, texts);
}

}  // namespace penstock::engine
