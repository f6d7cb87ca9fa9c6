#include "engine/expression/cast.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>

#include "engine/base/error.h"
#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "engine/expression/decimal.h"
#include "engine/expression/nested.h"

namespace penstock::engine {
namespace {

template <typename To, typename From, typename Function>
Conversion Total(Function function) {
  return {MapKernel<To, From>(function), false};
}

struct Request {
  Type from;
  Type to;
  bool lenient;
  const TimeZone* zone;

  bool ChangesZone() const { return !zone->is_utc() && DependsOnZone(from, to); }

  // From `optional<To> function(From)`.
  template <typename To, typename From, typename Function>
  Conversion Partial(Function function) const {
    const auto convert = [*this, function](const Call& call, size_t row) -> To {
      const From& value = call.in<From>(0)[row];
      if (const std::optional<To> converted = function(value)) return *converted;
      Refuse(call, row);
      return {};
    };
    return {RowKernel<To>(convert), !lenient};
  }

  void Refuse(const Call& call, size_t row) const {
    if (lenient) {
      call.out.SetNull(row);
      return;
    }
    const std::string text = ValueText(ValueAt(*call.arguments[0], row), from);
    call.Fail(row, from.IsText() ? "cannot cast " + Quoted(text) + " to " + to.ToString()
                                 : "overflow: " + text + " does not fit " + to.ToString());
  }
};

std::optional<int64_t> Within(IntRange range, std::optional<Int128> value) {
  if (!value || *value < range.least || *value > range.greatest) return std::nullopt;
  return static_cast<int64_t>(*value);
}

// Like Flink, takes "3.9" as 3.
std::optional<int64_t> ParseIntegerPart(std::string_view text) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return ParseInteger(text);
  const size_t after_digits = text.find_first_not_of("0123456789", point + 1);
  if (text.find_first_not_of(' ', std::min(after_digits, text.size())) != std::string_view::npos)
    return std::nullopt;
  const std::string whole(text.substr(0, point));
  const bool has_digit = !whole.empty() && whole.back() >= '0' && whole.back() <= '9';
  return ParseInteger(has_digit ? whole : whole + "0");
}

std::optional<Conversion> ToInteger(const Request& request) {
  const Type from = request.from;
  const IntRange range = RangeOf(request.to);
  if (from.id == TypeId::kBoolean) return Total<int64_t, uint8_t>(std::identity());
  if (from.IsInteger() && from.id <= request.to.id) return Conversion{};
  if (from.IsInteger())
    return request.Partial<int64_t, int64_t>([=](int64_t value) { return Within(range, value); });
  if (from.id == TypeId::kDecimal) {
    return request.Partial<int64_t, Int128>([range, unit = PowerOfTen(from.scale)](Int128 value) {
      return Within(range, unit == 1 ? value : value / unit);
    });
  }
  if (from.IsReal()) {
    return request.Partial<int64_t, double>([=](double value) -> std::optional<int64_t> {
      if (!(value >= -0x1p63 && value < 0x1p63)) return std::nullopt;
      return Within(range, static_cast<int64_t>(value));
    });
  }
  if (!from.IsText()) return std::nullopt;
  return request.Partial<int64_t, Text>(
      [=](const Text& text) { return Within(range, ParseIntegerPart(text.view())); });
}

// AVX2 cannot convert 64-bit integers. But one of up to 52 bits, added to the bits of 1.5 * 2^52, gives
// the bits of their sum.
void IntegersToDoubles(const Call& call) {
  call.PropagateNulls();
  Vectorised([in = call.in<int64_t>(0), out = call.out.values<double>(), rows = call.rows] {
    constexpr double kBase = 0x1.8p52;
    uint64_t carries = 0;
    for (size_t i = 0; i < rows; ++i) {
      const uint64_t sum = static_cast<uint64_t>(in[i]) + std::bit_cast<uint64_t>(kBase);
      carries |= sum ^ std::bit_cast<uint64_t>(kBase);
      out[i] = std::bit_cast<double>(sum) - kBase;
    }
    for (size_t i = 0; carries >> 52 != 0 && i < rows; ++i) out[i] = static_cast<double>(in[i]);
  });
}

template <typename Real>
std::optional<Conversion> ToReal(const Request& request) {
  const Type from = request.from;
  const auto round = [](auto value) -> double { return static_cast<Real>(value); };
  if (from.id == TypeId::kBoolean) return Total<double, uint8_t>(round);
  if (from.IsInteger() && std::is_same_v<Real, double>) return Conversion{IntegersToDoubles, false};
  if (from.IsInteger()) return Total<double, int64_t>(round);
  if (from.id == TypeId::kDecimal) {
    return Total<double, Int128>([=](Int128 value) { return round(DecimalToDouble({value, from.scale})); });
  }
  if (from.IsReal() && from.id <= request.to.id) return Conversion{};
  if (from.IsReal()) {
    return request.Partial<double, double>([=](double value) -> std::optional<double> {
      if (std::isinf(round(value)) && !std::isinf(value)) return std::nullopt;
      return round(value);
    });
  }
  if (!from.IsText()) return std::nullopt;
  return request.Partial<double, Text>([](const Text& text) -> std::optional<double> {
    if constexpr (std::is_same_v<Real, float>) return ParseFloat(text.view());
    return ParseDouble(text.view());
  });
}

std::optional<Conversion> ToDecimal(const Request& request) {
  const Type from = request.from;
  const Type to = request.to;
  if (from.id == TypeId::kBoolean) {
    return request.Partial<Int128, uint8_t>([to](uint8_t value) { return Rescale({value, 0}, to); });
  }
  if (from.IsInteger()) {
    if (RangeOf(from).greatest < PowerOfTen(to.precision - to.scale)) {
      return Total<Int128, int64_t>([unit = PowerOfTen(to.scale)](int64_t value) { return value * unit; });
    }
    return request.Partial<Int128, int64_t>([to](int64_t value) { return Rescale({value, 0}, to); });
  }
  if (from.id == TypeId::kDecimal) {
    const int more_places = to.scale - from.scale;
    if (to.precision > from.precision && more_places >= 0 && to.precision - from.precision >= more_places) {
      if (more_places == 0) return Conversion{};
      // Unsigned, since what lies under a NULL may overflow.
      return Total<Int128, Int128>([unit = static_cast<UInt128>(PowerOfTen(more_places))](Int128 value) {
        return static_cast<Int128>(static_cast<UInt128>(value) * unit);
      });
    }
    Conversion conversion = request.Partial<Int128, Int128>(
        [scale = from.scale, to](Int128 value) { return Rescale({value, scale}, to); });
    if (from.precision - from.scale < to.precision - to.scale) conversion.fallible = false;
    return conversion;
  }
  if (from.IsReal()) {
    // By the digits that it prints as, so that 0.15 rounds up.
    return request.Partial<Int128, double>([to](double value) {
      thread_local std::string text;
      text.clear();
      AppendDouble(value, text);
      return ParseDecimal(text, to);
    });
  }
  if (!from.IsText()) return std::nullopt;
  return request.Partial<Int128, Text>([to](const Text& text) { return ParseDecimal(text.view(), to); });
}

std::optional<Conversion> ToBoolean(const Request& request) {
  if (request.from.IsInteger()) return Total<uint8_t, int64_t>([](int64_t value) { return value != 0; });
  if (request.from.IsReal()) return Total<uint8_t, double>([](double value) { return value != 0; });
  if (request.from.id == TypeId::kDecimal)
    return Total<uint8_t, Int128>([](Int128 value) { return value != 0; });
  if (!request.from.IsText()) return std::nullopt;
  return request.Partial<uint8_t, Text>([](const Text& text) { return ParseBoolean(text.view()); });
}

std::optional<Conversion> ToText(const Request& request) {
  if (request.from.IsInterval()) return std::nullopt;
  const auto length = static_cast<size_t>(request.to.precision);
  if (request.from.IsText() && length == 0) return Conversion{};
  const auto convert = [request, length](const Call& call, size_t row) {
    thread_local std::string text;
    text.clear();
    AppendAsString(MemberAt(*call.arguments[0], row), request.from, *request.zone, text);
    if (length != 0) text.resize(CodePointPrefix(text, length).size());
    if (request.to.id == TypeId::kChar) text.append(length - CodePointCount(text), ' ');
    return call.texts.Copy(text);
  };
  return Conversion{RowKernel<Text>(convert), false};
}

// Between an instant and a date, a time or text, in a zone other than UTC.
Conversion AcrossZones(const Request& request) {
  const Type to = request.to;
  const auto unit = static_cast<int64_t>(PowerOfTen(std::max(3 - to.precision, 0)));
  const auto finish = [=, range = RangeOf(Type::kTimestamp)](EventTime time) -> std::optional<int64_t> {
    if (!range.Contains(time)) return std::nullopt;
    return to.id == TypeId::kDate ? FloorDivide(time, kMillisPerDay) : FloorDivide(time, unit) * unit;
  };
  if (request.from.IsText()) {
    return request.Partial<int64_t, Text>([=](const Text& text) -> std::optional<int64_t> {
      const std::optional<EventTime> time = ParseTimestamp(text.view());
      if (!time) return std::nullopt;
      return finish(HasOffset(text.view()) ? *time : request.zone->ToInstant(*time));
    });
  }
  return request.Partial<int64_t, int64_t>([=](int64_t time) {
    if (request.from.id == TypeId::kDate) time *= kMillisPerDay;
    return finish(to.id == TypeId::kTimestampLtz ? request.zone->ToInstant(time)
                                                 : request.zone->ToLocal(time));
  });
}

size_t NestingOf(Type type) {
  if (!type.IsNested()) return 0;
  size_t deepest = 0;
  for (const Column& member : *type.members) deepest = std::max(deepest, NestingOf(member.type));
  return deepest + 1;
}

// Converts each member as a batch of one row.
std::optional<Conversion> ToNested(const Request& request) {
  const Type from = request.from;
  const Type to = request.to;
  if (from.id != to.id || from.members->size() != to.members->size()) return std::nullopt;
  std::vector<Kernel> kernels;
  bool fallible = false;
  for (size_t i = 0; i < to.members->size(); ++i) {
    std::optional<Conversion> member =
        from.member(i) == to.member(i) ? Conversion{}
                                       : FindConversion(from.member(i), to.member(i), false, *request.zone);
    if (!member) return std::nullopt;
    fallible |= member->fallible;
    kernels.push_back(std::move(member->kernel));
  }
  if (std::ranges::none_of(kernels, [](const Kernel& kernel) { return kernel != nullptr; }))
    return Conversion{};
  const auto convert = [request, level = NestingOf(to), kernels = std::move(kernels)](const Call& call,
                                                                                      size_t row) {
    // Casts nest, so a thread keeps a workspace for each level.
    struct Workspace {
      Vector in[5] = {Vector(Lane::kBool), Vector(Lane::kInt), Vector(Lane::kReal), Vector(Lane::kWide),
                      Vector(Lane::kText)};
      Vector out[5] = {Vector(Lane::kBool), Vector(Lane::kInt), Vector(Lane::kReal), Vector(Lane::kWide),
                       Vector(Lane::kText)};
      std::string bytes;
    };
    thread_local std::deque<Workspace> workspaces;
    if (workspaces.size() < level) workspaces.resize(level);
    Workspace& workspace = workspaces[level - 1];
    workspace.bytes.clear();
    NestedWriter writer(workspace.bytes);
    RowErrors errors;
    const Nested members(call.in<Text>(0)[row].view());
    for (size_t i = 0; i < members.size(); ++i) {
      const Kernel& kernel = kernels[i % kernels.size()];
      if (!kernel || !members[i]) {
        writer.Add(members[i]);
        continue;
      }
      Vector* const in = &workspace.in[static_cast<size_t>(request.from.member(i).lane())];
      Vector& out = workspace.out[static_cast<size_t>(request.to.member(i).lane())];
      SetMember(*in, 0, members[i]);
      const Vector* const arguments[] = {in};
      kernel({1, arguments, out, nullptr, call.texts, errors});
      if (!errors.empty()) {
        request.lenient ? call.out.SetNull(row) : call.Fail(row, errors.Take().front().cause);
        return Text();
      }
      writer.Add(MemberAt(out, 0));
    }
    return call.texts.Copy(request.to.id == TypeId::kMap ? writer.FinishMap(request.to.member(0).lane())
                                                         : writer.Finish());
  };
  return Conversion{RowKernel<Text>(convert), fallible && !request.lenient};
}

// Reads a timestamp, and gives what `cut` leaves of it.
template <typename Cut>
std::optional<Conversion> FromTimeText(const Request& request, Cut cut) {
  if (!request.from.IsText()) return std::nullopt;
  return request.Partial<int64_t, Text>([=](const Text& text) -> std::optional<int64_t> {
    const std::optional<EventTime> time = ParseTimestamp(text.view());
    if (!time) return std::nullopt;
    return cut(*time);
  });
}

std::optional<Conversion> ToDate(const Request& request) {
  const auto day = [](int64_t time) { return FloorDivide(time, kMillisPerDay); };
  if (request.from.IsTimestamp()) return Total<int64_t, int64_t>(day);
  return FromTimeText(request, day);
}

std::optional<Conversion> ToTimestamp(const Request& request) {
  if (request.from.id == TypeId::kDate)
    return Total<int64_t, int64_t>([](int64_t days) { return days * kMillisPerDay; });
  const auto cut = [unit = static_cast<int64_t>(PowerOfTen(std::max(3 - request.to.precision, 0)))](
                       int64_t time) { return FloorDivide(time, unit) * unit; };
  if (request.from.IsTimestamp()) {
    if (request.from.precision <= request.to.precision) return Conversion{};
    return Total<int64_t, int64_t>(cut);
  }
  return FromTimeText(request, cut);
}

}  // namespace

std::optional<Conversion> FindConversion(Type from, Type to, bool lenient, const TimeZone& zone) {
  const Request request{from, to, lenient, &zone};
  if (from.id == TypeId::kNull) return Conversion{[](const Call& call) { Fill(call.out, {}); }, false};
  if (to.IsInteger()) return ToInteger(request);
  if (to.IsText()) return ToText(request);
  if (to.IsNested()) return ToNested(request);
  if (request.ChangesZone()) return AcrossZones(request);
  if (to.IsTimestamp()) return ToTimestamp(request);
  switch (to.id) {
    case TypeId::kBoolean:
      return ToBoolean(request);
    case TypeId::kDecimal:
      return ToDecimal(request);
    case TypeId::kFloat:
      return ToReal<float>(request);
    case TypeId::kDouble:
      return ToReal<double>(request);
    case TypeId::kDate:
      return ToDate(request);
    default:
      return std::nullopt;
  }
}

bool DependsOnZone(Type from, Type to) {
  if (!from.IsNested()) {
    return from.id != TypeId::kNull && (from.id == TypeId::kTimestampLtz) != (to.id == TypeId::kTimestampLtz);
  }
  for (size_t i = 0; i < from.members->size(); ++i) {
    if (DependsOnZone(from.member(i), to.IsNested() ? to.member(i) : to)) return true;
  }
  return false;
}

}  // namespace penstock::engine
