#include "engine/expression/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "engine/expression/decimal.h"
#include "engine/expression/value.h"

namespace penstock::engine {
namespace {

template <typename T>
auto Describer(Arithmetic operation, Type left, Type right, Type result) {
  return [=](T a, T b) {
    const std::string sum =
        ValueText(a, left) + ' ' + static_cast<char>(operation) + ' ' + ValueText(b, right);
    const bool divides = operation == Arithmetic::kDivide || operation == Arithmetic::kRemainder;
    if (divides && b == 0) return "division by zero in " + sum;
    return "overflow: " + sum + " does not fit " + result.ToString();
  };
}

Kernel IntegerKernel(Arithmetic operation, Type left, Type right, Type result) {
  const auto checked = [&, range = RangeOf(result)](auto overflows) {
    return CheckedKernel<int64_t, int64_t, int64_t>(
        [=](int64_t& out, int64_t a, int64_t b) {
          const bool wrapped = overflows(a, b, &out);
          return !(wrapped | (out < range.least) | (out > range.greatest));
        },
        Describer<int64_t>(operation, left, right, result));
  };
  switch (operation) {
    // By their signs, since the compiler does not vectorise its own checks for overflow.
    case Arithmetic::kAdd:
      return checked([](int64_t a, int64_t b, int64_t* out) {
        *out = static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
        return ((*out ^ a) & (*out ^ b)) < 0;
      });
    case Arithmetic::kSubtract:
      return checked([](int64_t a, int64_t b, int64_t* out) {
        *out = static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
        return ((a ^ b) & (*out ^ a)) < 0;
      });
    case Arithmetic::kMultiply:
      return checked([](int64_t a, int64_t b, int64_t* out) { return __builtin_mul_overflow(a, b, out); });
    case Arithmetic::kDivide:
      return checked([](int64_t a, int64_t b, int64_t* out) {
        if (b == 0 || (b == -1 && a == INT64_MIN)) return true;
        *out = a / b;
        return false;
      });
    default:
      return checked([](int64_t a, int64_t b, int64_t* out) {
        *out = b == 0 || b == -1 ? 0 : a % b;
        return b == 0;
      });
  }
}

template <typename Real>
Kernel RealKernel(Arithmetic operation) {
  const auto rounded = [](auto function) {
    return MapKernel<double, double, double>(
        [=](double a, double b) -> double { return function(static_cast<Real>(a), static_cast<Real>(b)); });
  };
  switch (operation) {
    case Arithmetic::kAdd:
      return rounded(std::plus<Real>());
    case Arithmetic::kSubtract:
      return rounded(std::minus<Real>());
    case Arithmetic::kMultiply:
      return rounded(std::multiplies<Real>());
    case Arithmetic::kDivide:
      return rounded(std::divides<Real>());
    default:
      return rounded([](Real a, Real b) { return std::fmod(a, b); });
  }
}

Kernel DecimalKernel(Arithmetic operation, Type left, Type right, Type result) {
  const bool divides = operation == Arithmetic::kDivide || operation == Arithmetic::kRemainder;
  const int sign = operation == Arithmetic::kSubtract ? -1 : 1;
  auto* const function = operation == Arithmetic::kMultiply    ? MultiplyDecimals
                         : operation == Arithmetic::kDivide    ? DivideDecimals
                         : operation == Arithmetic::kRemainder ? DecimalRemainder
                                                               : AddDecimals;
  const bool multiplies = operation == Arithmetic::kMultiply;
  const bool keeps_scale = multiplies ? result.scale == left.scale + right.scale
                                      : !divides && result.scale == left.scale && result.scale == right.scale;
  return CheckedKernel<Int128, Int128, Int128>(
      [=, limit = PowerOfTen(result.precision)](Int128& out, Int128 a, Int128 b) {
        // Most values fit 64 bits, and then nothing can overflow on the way.
        const auto short_a = static_cast<int64_t>(a);
        const auto short_b = static_cast<int64_t>(b);
        if (keeps_scale && a == short_a && b == short_b) {
          out = multiplies ? Int128{short_a} * short_b : a + sign * b;
          return out < limit && out > -limit;
        }
        if (divides && b == 0) return false;
        const std::optional<Int128> value = function({a, left.scale}, {sign * b, right.scale}, result);
        out = value.value_or(0);
        return value.has_value();
      },
      Describer<Int128>(operation, left, right, result));
}

}  // namespace

Kernel ArithmeticKernel(Arithmetic operation, Type left, Type right, Type result) {
  if (result.id == TypeId::kDecimal) return DecimalKernel(operation, left, right, result);
  if (result.id == TypeId::kDouble) return RealKernel<double>(operation);
  if (result.id == TypeId::kFloat) return RealKernel<float>(operation);
  return IntegerKernel(operation, left, right, result);
}

Kernel NegateKernel(Type type) {
  if (type.IsReal()) return MapKernel<double, double>(std::negate<>());
  if (type.id == TypeId::kDecimal) return MapKernel<Int128, Int128>(std::negate<>());
  return CheckedKernel<int64_t, int64_t>(
      [range = RangeOf(type)](int64_t& out, int64_t value) {
        return !__builtin_sub_overflow(0, value, &out) && range.Contains(out);
      },
      [=](int64_t value) {
        return "overflow: -(" + ValueText(value, type) + ") does not fit " + type.ToString();
      });
}

Kernel WindowEndKernel(Windows windows) {
  return [=](const Call& call) {
    call.PropagateNulls();
    const int64_t* times = call.in<int64_t>(0);
    int64_t* ends = call.out.values<int64_t>();
    // Neighbours are nearly always in one window, so the division is rare.
    int64_t start = 0;
    int64_t end = 0;
    for (size_t i = 0, rows = call.rows; i < rows; ++i) {
      if (times[i] < start || times[i] >= end) [[unlikely]] {
        end = windows.FirstEndAfter(times[i]);
        start = end - windows.size_ms;
      }
      ends[i] = end;
    }
  };
}

Kernel EpochKernel(Lane lane, int64_t unit_ms) {
  const auto make = [&]<typename Number>(Number unit, auto scale) -> Kernel {
    const Number least = static_cast<Number>(kEarliestTimestamp) / unit;
    const Number greatest = static_cast<Number>(kLatestTimestamp) / unit;
    const auto fits = [=](Number number) { return (number >= least) & (number <= greatest); };
    return [=](const Call& call) {
      call.PropagateNulls();
      const Number* in = call.in<Number>(0);
      int64_t* out = call.out.values<int64_t>();
      const bool all_fit = Vectorised([=, rows = call.rows] {
        uint64_t misfits = 0;
        for (size_t i = 0; i < rows; ++i) {
          misfits |= fits(in[i]) ? 0 : 1;
          out[i] = static_cast<int64_t>(scale(fits(in[i]) ? in[i] : 0));
        }
        return misfits == 0;
      });
      for (size_t i = 0; !all_fit && i < call.rows; ++i) {
        if (!fits(in[i])) call.out.SetNull(i);
      }
    };
  };
  const auto scaled = [&](auto unit) { return make(unit, [=](auto number) { return number * unit; }); };
  if (lane == Lane::kReal) return scaled(static_cast<double>(unit_ms));
  return unit_ms == 1 ? make(unit_ms, std::identity()) : scaled(unit_ms);
}

Kernel ShiftKernel(int64_t milliseconds) {
  return MapKernel<int64_t, int64_t>([=](int64_t time) { return time + milliseconds; });
}

}  // namespace penstock::engine
