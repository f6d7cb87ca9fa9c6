// Places and lengths count code points. Odd results at the edges are Flink's.
#include "engine/expression/strings.h"

#include <algorithm>

#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "planner/functions/families.h"
#include "planner/functions/signature.h"
#include "planner/functions/types.h"

namespace penstock::planner::strings {
namespace {

using std::optional;
using std::string_view;

constexpr size_t kNowhere = string_view::npos;

int32_t Length(string_view text) { return static_cast<int32_t>(CodePointCount(text)); }

string_view Left(string_view text, int64_t count) {
  return CodePointPrefix(text, static_cast<size_t>(std::max<int64_t>(count, 0)));
}

string_view After(string_view text, int64_t count) { return text.substr(Left(text, count).size()); }

string_view Right(string_view text, int64_t count) {
  return count <= 0 ? "" : After(text, Length(text) - count);
}

string_view Tail(string_view text, int64_t start) {
  if (start >= 0) return After(text, start - 1);
  start += Length(text);
  return start < 0 ? "" : After(text, start);
}

optional<string_view> Substring(string_view text, int64_t start, int64_t length) {
  return length < 0 ? std::nullopt : optional(Left(Tail(text, start), length));
}

// Most separators are one byte, which needs no second comparison.
size_t Find(string_view text, string_view needle, size_t from = 0) {
  return needle.size() == 1 ? text.find(needle[0], from) : text.find(needle, from);
}

int32_t PositionFrom(string_view needle, string_view text, int64_t start) {
  if (needle.empty()) return 1;
  const size_t at = Find(text, needle, start > 1 ? Left(text, start - 1).size() : 0);
  return at == kNowhere ? 0 : Length(text.substr(0, at)) + 1;
}

int32_t Position(string_view needle, string_view text) { return PositionFrom(needle, text, 1); }

// A negative start counts from the end, and searches backwards.
int32_t Occurrence(string_view text, string_view needle, int64_t start, int64_t number) {
  if (number <= 0) throw Error("the occurrence for INSTR must be positive, not " + std::to_string(number));
  if (start == 0) return 0;
  if (needle.empty()) return start > 0 ? 1 : Length(text) + 1;
  size_t at = start > 0 ? Find(text, needle, Left(text, start - 1).size())
                        : Left(text, Length(text) + start + 1).rfind(needle);
  for (; at != kNowhere && number > 1; --number)
    at = start > 0 ? Find(text, needle, at + 1) : text.substr(0, at + needle.size() - 1).rfind(needle);
  return at == kNowhere ? 0 : Length(text.substr(0, at)) + 1;
}

ExpressionPtr Instr(const Arguments& arguments) {
  return Partial<Occurrence>(arguments.Or(2, IntLiteral(1)).Or(3, IntLiteral(1)));
}

bool StartsWith(string_view text, string_view prefix) { return text.starts_with(prefix); }
bool EndsWith(string_view text, string_view suffix) { return text.ends_with(suffix); }

template <bool kLeading, bool kTrailing>
string_view TrimOf(string_view text, string_view characters) {
  while (kLeading && !text.empty()) {
    const string_view first = CodePointPrefix(text, 1);
    if (Find(characters, first) == kNowhere) break;
    text.remove_prefix(first.size());
  }
  while (kTrailing && !text.empty()) {
    const string_view last = LastCodePoint(text);
    if (Find(characters, last) == kNowhere) break;
    text.remove_suffix(last.size());
  }
  return text;
}

template <bool kLeading, bool kTrailing>
ExpressionPtr Trim(const Arguments& arguments) {
  return Total<TrimOf<kLeading, kTrailing>>(arguments.Or(1, StringLiteral(" ")));
}

ExpressionPtr TrimSide(const Arguments& arguments) {
  const std::string& side = arguments.StringConstant(0);
  const Arguments texts("TRIM", {arguments[2], arguments[1]});
  return CallFunction(side == "LEADING"    ? "LTRIM"
                      : side == "TRAILING" ? "RTRIM"
                                           : "BTRIM",
                      {texts.String(0), texts.String(1)});
}

void AppendRepeated(string_view text, int64_t count, std::string& out) {
  if (text.empty() || count <= 0) return;
  CheckStringSize(static_cast<size_t>(std::min<int64_t>(count, INT32_MAX)) * text.size());
  for (; count > 0; --count) out += text;
}

string_view Repeat(std::string& out, string_view text, int64_t count) {
  AppendRepeated(text, count, out);
  return out;
}

template <bool kOnLeft>
optional<string_view> Pad(std::string& out, string_view text, int64_t length, string_view padding) {
  if (length < 0 || padding.empty()) return std::nullopt;
  const int64_t missing = length - Length(text);
  if (missing <= 0) return Left(text, length);
  const int64_t padding_length = std::max(Length(padding), 1);
  if (!kOnLeft) out += text;
  AppendRepeated(padding, missing / padding_length, out);
  out += Left(padding, missing % padding_length);
  if (kOnLeft) out += text;
  return out;
}

string_view Replace(std::string& out, string_view text, string_view old_text, string_view new_text) {
  if (old_text.empty()) {
    CheckStringSize((text.size() + 1) * new_text.size());
    while (!text.empty()) out.append(new_text).append(TakeCodePoint(text));
    return out += new_text;
  }
  size_t from = 0;
  for (size_t at = 0; (at = Find(text, old_text, from)) != kNowhere; from = at + old_text.size()) {
    out += text.substr(from, at - from);
    if (new_text.empty()) continue;
    out += new_text;
    if (out.size() > text.size()) CheckStringSize(out.size());
  }
  return from == 0 ? text : out += text.substr(from);
}

string_view OverlayFor(std::string& out, string_view text, string_view placed, int64_t start,
                       int64_t length) {
  const int64_t text_length = Length(text);
  if (start <= 0 || start > text_length) return text;
  out.append(Left(text, start - 1)).append(placed);
  if (length > 0 && length <= text_length - start) out += After(text, start - 1 + length);
  return out;
}

string_view Overlay(std::string& out, string_view text, string_view placed, int64_t start) {
  return OverlayFor(out, text, placed, start, Length(placed));
}

string_view Reverse(std::string& out, string_view text) {
  for (; !text.empty(); text.remove_suffix(LastCodePoint(text).size())) out += LastCodePoint(text);
  return out;
}

optional<string_view> Translate(std::string& out, engine::Member text, engine::Member from,
                                engine::Member to) {
  if (!text || !from) return text;
  for (string_view rest = *text; !rest.empty();) {
    const string_view character = TakeCodePoint(rest);
    const size_t at = Find(*from, character);
    out += at == kNowhere ? character : Left(After(to.value_or(""), Length(from->substr(0, at))), 1);
  }
  return out;
}

string_view InitCap(std::string& out, string_view text) {
  bool in_word = false;
  for (const char c : text) {
    const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    out += !is_letter ? c : static_cast<char>(in_word ? c | 0x20 : c & ~0x20);
    in_word = is_letter || (c >= '0' && c <= '9');
  }
  return out;
}

// An empty separator stands for any white space.
optional<string_view> SplitIndex(string_view text, string_view separator, int64_t index) {
  if (index < 0 || text.empty()) return std::nullopt;
  const auto next = [&](size_t from) {
    return separator.empty() ? text.find_first_of(" \t\n\v\f\r", from) : Find(text, separator, from);
  };
  size_t from = 0;
  for (; index > 0; --index) {
    const size_t at = next(from);
    if (at == kNowhere) return std::nullopt;
    from = at + std::max<size_t>(separator.size(), 1);
  }
  return text.substr(from, next(from) - from);
}

optional<string_view> SplitIndexAtCode(string_view text, int64_t code, int64_t index) {
  if (code < 1 || code > 255) return std::nullopt;
  std::string separator;
  AppendUtf8(static_cast<unsigned char>(code), separator);
  return SplitIndex(text, separator, index);
}

// An empty separator parts all characters.
string_view Split(std::string& out, string_view text, string_view separator) {
  engine::NestedWriter writer(out);
  if (separator.empty() || text.empty()) {
    while (!text.empty()) writer.Add(TakeCodePoint(text));
  } else if (separator.size() == 1) {
    writer.AddParts(text, separator[0]);
  } else {
    size_t from = 0;
    for (size_t at = 0; (at = text.find(separator, from)) != kNowhere; from = at + separator.size())
      writer.Add(text.substr(from, at - from));
    writer.Add(text.substr(from));
  }
  return writer.Finish();
}

Expressions Strings(const Arguments& arguments) {
  Expressions values;
  for (size_t i = 0; i < arguments.size(); ++i) values.push_back(arguments.String(i));
  return values;
}

ExpressionPtr Concat(const Arguments& arguments) {
  return MakeCall({"CONCAT", Type::kString, engine::ConcatKernel()}, Strings(arguments));
}

ExpressionPtr ConcatWithSeparator(const Arguments& arguments) {
  return MakeCall({"CONCAT_WS", Type::kString, engine::SeparatedConcatKernel()}, Strings(arguments));
}

bool IsDigits(string_view text) { return !text.empty() && text.find_first_not_of("0123456789") == kNowhere; }
bool IsNumber(string_view text) { return ParseDouble(text).has_value(); }

// Takes a value of any type, and is false for NULL.
template <auto kTest>
ExpressionPtr Looks(const Arguments& arguments) {
  if (arguments.name() == "IS_DIGIT" && arguments[0]->type.IsInteger()) return MakeIsNotNull(arguments[0]);
  return CallFunction("IS TRUE", {Total<kTest>({arguments.name(), {Cast(arguments[0], Type::kString)}})});
}

constexpr Function kFunctions[] = {
    {"BTRIM", 1, 2, Trim<true, true>},
    {"CHARACTER_LENGTH", 1, 1, [](const Arguments& a) { return CallFunction("CHAR_LENGTH", {a.String(0)}); }},
    {"CHAR_LENGTH", 1, 1, Total<Length>},
    {"CONCAT", 1, kAnyNumber, Concat},
    {"CONCAT_WS", 1, kAnyNumber, ConcatWithSeparator},
    {"ENDSWITH", 2, 2, Total<EndsWith>},
    {"INITCAP", 1, 1, Total<InitCap>},
    {"INSTR", 2, 4, Instr},
    {"IS_ALPHA", 1, 1, Looks<engine::IsAlphabetic>},
    {"IS_DECIMAL", 1, 1, Looks<IsNumber>},
    {"IS_DIGIT", 1, 1, Looks<IsDigits>},
    {"LEFT", 2, 2, Total<Left>},
    {"LOCATE", 2, 3, Total<Position, PositionFrom>},
    {"LOWER", 1, 1, Total<engine::LowerCase>},
    {"LPAD", 3, 3, Partial<Pad<true>>},
    {"LTRIM", 1, 2, Trim<true, false>},
    {"OVERLAY", 3, 4, Total<Overlay, OverlayFor>},
    {"POSITION", 2, 3, Total<Position, PositionFrom>},
    {"REPEAT", 2, 2, Partial<Repeat>},
    {"REPLACE", 3, 3, Partial<Replace>},
    {"REVERSE", 1, 1, Total<Reverse>},
    {"RIGHT", 2, 2, Total<Right>},
    {"RPAD", 3, 3, Partial<Pad<false>>},
    {"RTRIM", 1, 2, Trim<false, true>},
    {"SPLIT", 2, 2,
     [](const Arguments& a) {
       return Apply<Split>(a, {.fallible = true, .type = Type::ArrayOf(Type::kString)});
     }},
    {"SPLIT_INDEX", 3, 3,
     [](const Arguments& a) {
       return a[1]->type.IsInteger() ? Total<SplitIndexAtCode>(a) : Total<SplitIndex>(a);
     }},
    {"STARTSWITH", 2, 2, Total<StartsWith>},
    {"SUBSTR", 2, 3, Total<Tail, Substring>},
    {"SUBSTRING", 2, 3, Total<Tail, Substring>},
    {"TRANSLATE", 3, 3, [](const Arguments& a) { return Total<Translate>({a.name(), Strings(a)}); }},
    {"TRIM", 3, 3, TrimSide},
    {"UPPER", 1, 1, Total<engine::UpperCase>},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::strings
