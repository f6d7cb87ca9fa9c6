#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/type.h"
#include "server/infer/value_profile.h"

// The first reading of a file, which finds its columns and options.
namespace penstock::server::infer {

class SampleFile;

inline constexpr size_t kMostColumns = 4096;

// A column, a field of a ROW or the element of an ARRAY.
struct Shape {
  std::string name;
  // A nested type has only its id. A MAP is of strings, and has no `members`.
  Type type;
  std::vector<Shape> members;
  ValueProfile values;
  std::string note;
};

struct TableOption {
  std::string key;
  std::string value;
  std::string note;
};

// The lines on which the last few rows start, the last first.
struct LastLines {
  void Add(uint64_t line) { lines = {line, lines[0], lines[1]}; }

  std::array<uint64_t, 3> lines = {};
};

struct Survey {
  std::string format;
  char delimiter = 0;
  std::vector<Shape> columns;
  std::vector<TableOption> options;
  std::vector<std::string> notes;
  bool has_names = true;
  uint64_t rows = 0;
  uint64_t blank_rows = 0;  // Apart from those. Whether they count depends on the table.
  LastLines last;
};

// These read the whole file, and leave malformed rows for the trial to report. They throw Error if it has no
// rows, or too many columns. `start` is the file's own.
Survey SurveyCsv(const SampleFile& file, std::string_view start);
Survey SurveyJson(const SampleFile& file);

// Gives a type to each shape that has none, and adds the options under which its values are read as that.
void AssignTypes(Survey& survey);

// Whether back quotes can hold it, and a terminal show it.
inline bool IsUsableName(std::string_view name) {
  return !name.empty() && std::ranges::none_of(name, [](unsigned char c) { return c < ' ' || c == '\x7f'; });
}

// `name`, with a number if one of `columns` has it.
inline std::string UnusedName(const std::string& name, const std::vector<Shape>& columns) {
  std::string unused = name;
  for (int number = 2; std::ranges::find(columns, unused, &Shape::name) != columns.end(); ++number)
    unused = name + "_" + std::to_string(number);
  return unused;
}

}  // namespace penstock::server::infer
