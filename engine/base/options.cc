#include "engine/base/options.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "engine/base/value_text.h"

namespace penstock {
namespace {

struct Unit {
  std::string_view name;
  int64_t factor;
};

constexpr int64_t kSecond = 1000, kMinute = 60 * kSecond, kHour = 60 * kMinute, kDay = 24 * kHour;
constexpr Unit kDurationUnits[] = {{"", 1},
                                   {"ms", 1},
                                   {"milli", 1},
                                   {"millis", 1},
                                   {"millisecond", 1},
                                   {"milliseconds", 1},
                                   {"s", kSecond},
                                   {"sec", kSecond},
                                   {"secs", kSecond},
                                   {"second", kSecond},
                                   {"seconds", kSecond},
                                   {"m", kMinute},
                                   {"min", kMinute},
                                   {"mins", kMinute},
                                   {"minute", kMinute},
                                   {"minutes", kMinute},
                                   {"h", kHour},
                                   {"hour", kHour},
                                   {"hours", kHour},
                                   {"d", kDay},
                                   {"day", kDay},
                                   {"days", kDay}};
// Short enough that adding it to a clock's nanoseconds cannot overflow.
constexpr int64_t kLongestDuration = 36'500 * kDay;

constexpr Unit kSizeUnits[] = {{"", 1},
                               {"B", 1},
                               {"KB", 1'000},
                               {"MB", 1'000'000},
                               {"GB", 1'000'000'000},
                               {"TB", 1'000'000'000'000},
                               {"KiB", int64_t{1} << 10},
                               {"MiB", int64_t{1} << 20},
                               {"GiB", int64_t{1} << 30},
                               {"TiB", int64_t{1} << 40}};

// A number that is not negative, then one of `units`. The result is rounded to a whole number.
std::optional<int64_t> ParseQuantity(std::string_view text, std::span<const Unit> units, int64_t greatest) {
  constexpr Type kExact{TypeId::kDecimal, 25, 6};
  text = Trimmed(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view name = Trimmed(text.substr(number.size()));
  const auto unit = std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
    return EqualsIgnoringCase(candidate.name, name);
  });
  const std::optional<Int128> amount = ParseDecimal(number, kExact);
  if (unit == units.end() || !amount) return std::nullopt;
  const Int128 one = PowerOfTen(kExact.scale);
  const Int128 quantity = (*amount * unit->factor + one / 2) / one;
  if (quantity > greatest) return std::nullopt;
  return static_cast<int64_t>(quantity);
}

[[noreturn]] void RefuseValue(const Option& option, const std::string& expected) {
  throw Error("'" + option.key + "' must be " + expected + ", not " + Quoted(option.value), {},
              option.value_position);
}

}  // namespace

const Option* Options::Find(std::string_view key) const {
  const auto found = std::find_if(options_.rbegin(), options_.rend(),
                                  [&](const Option& option) { return option.key == key; });
  return found == options_.rend() ? nullptr : &*found;
}

const Option* Options::Ask(std::string_view key) {
  if (std::find(known_keys_.begin(), known_keys_.end(), key) == known_keys_.end())
    known_keys_.emplace_back(key);
  return Find(key);
}

std::optional<std::string> Options::String(std::string_view key) {
  const Option* option = Ask(key);
  if (option == nullptr) return std::nullopt;
  return option->value;
}

std::optional<bool> Options::Boolean(std::string_view key) {
  const std::optional<size_t> choice = Choice(key, {"true", "false"});
  if (!choice) return std::nullopt;
  return *choice == 0;
}

std::optional<int64_t> Options::Integer(std::string_view key, int64_t least, int64_t greatest) {
  const Option* option = Ask(key);
  if (option == nullptr) return std::nullopt;
  const std::optional<int64_t> value = ParseInteger(option->value);
  if (!value || *value < least || *value > greatest) {
    RefuseValue(*option, "a whole number from " + std::to_string(least) + " to " + std::to_string(greatest));
  }
  return value;
}

std::optional<double> Options::Number(std::string_view key) {
  const Option* option = Ask(key);
  if (option == nullptr) return std::nullopt;
  const std::optional<double> value = ParseDouble(option->value);
  if (!value || !std::isfinite(*value)) RefuseValue(*option, "a number");
  return value;
}

std::optional<std::chrono::milliseconds> Options::Duration(std::string_view key) {
  const Option* option = Ask(key);
  if (option == nullptr) return std::nullopt;
  const std::optional<int64_t> millis = ParseQuantity(option->value, kDurationUnits, kLongestDuration);
  if (!millis) RefuseValue(*option, "a duration of up to 100 years, such as 500ms, 30s or 2min");
  return std::chrono::milliseconds(*millis);
}

std::optional<uint64_t> Options::Size(std::string_view key) {
  const Option* option = Ask(key);
  if (option == nullptr) return std::nullopt;
  const std::optional<uint64_t> bytes = ParseSize(option->value);
  if (!bytes) RefuseValue(*option, "a size such as 512MiB or 16GiB");
  return bytes;
}

std::optional<size_t> Options::Choice(std::string_view key, std::initializer_list<std::string_view> choices) {
  const Option* option = Ask(key);
  if (option == nullptr) return std::nullopt;
  std::string expected;
  size_t index = 0;
  for (const std::string_view choice : choices) {
    if (EqualsIgnoringCase(Trimmed(option->value), choice)) return index;
    if (index != 0) expected += index + 1 == choices.size() ? " or " : ", ";
    expected += "'" + std::string(choice) + "'";
    ++index;
  }
  RefuseValue(*option, expected);
}

void Options::Refuse(std::string_view key, const std::string& message, std::string hint) const {
  const Option* option = Find(key);
  throw Error(message, std::move(hint), option == nullptr ? Position() : option->value_position);
}

const Option* Options::FirstUnknown() const {
  for (const Option& option : options_) {
    if (std::find(known_keys_.begin(), known_keys_.end(), option.key) == known_keys_.end()) return &option;
  }
  return nullptr;
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  return ParseQuantity(text, kSizeUnits, std::numeric_limits<int64_t>::max());
}

}  // namespace penstock
