#include "server/infer/infer.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "engine/base/value_text.h"
#include "engine/expression/json.h"
#include "ingress/formats/text_fields.h"
#include "server/infer/script.h"
#include "server/infer/trial.h"
#include "server/results/quantities.h"

namespace penstock::server {
namespace infer {
namespace {

void RequireText(std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"PAR1\x15", "a Parquet file"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd"},
      {"\xfd\x37zXZ", "compressed with xz"},
      {"BZh91AY", "compressed with bzip2"}};
  const std::string hint = "it must be CSV or JSON, perhaps compressed with gzip";
  if (const std::string_view cause = ingress::WhyNotText(start); !cause.empty())
    throw Error(std::string(cause), hint);
  for (const auto& [signature, what] : kSignatures) {
    if (start.starts_with(signature)) throw Error("it is " + std::string(what), hint);
  }
  // Text may have a stray one, or use \x01 as its delimiter. One random byte in ten is one.
  const auto controls = std::ranges::count_if(
      start, [](unsigned char c) { return c < ' ' && c != '\x01' && c != '\x1b' && std::isspace(c) == 0; });
  if (controls > std::ssize(start) / 32) throw Error("it is binary, not text", hint);
}

// A field of CSV may start with a bracket too, as a UUID or a log's time does.
bool LooksLikeJson(std::string_view text, std::string_view path) {
  if (text[0] != '{' && text[0] != '[') return false;
  const std::string_view rest = Trimmed(text.substr(1));
  return rest.find_first_of("\"'{}[]") == 0 || engine::IsJson(text) ||
         engine::IsJson(text.substr(0, text.find('\n'))) ||
         path.substr(path.rfind('/') + 1).find("json") != std::string_view::npos;
}

Survey SurveyFile(const SampleFile& file) {
  const std::string start = file.Start();
  RequireText(start);
  const size_t mark_bytes = start.starts_with(ingress::kByteOrderMark) ? ingress::kByteOrderMark.size() : 0;
  const std::string_view text = Trimmed(std::string_view(start).substr(mark_bytes));
  if (text.empty())
    throw Error(start.size() < SampleFile::kStartBytes ? "it is empty" : "its first MiB is blank");
  Survey survey = LooksLikeJson(text, file.table_path()) ? SurveyJson(file) : SurveyCsv(file, start);
  AssignTypes(survey);
  return survey;
}

// taxi_trips for data/taxi-trips.csv.gz.
std::string TableNameFor(std::string_view path) {
  std::string_view stem = path.substr(path.rfind('/') + 1);
  if (stem.ends_with(".gz")) stem = stem.substr(0, stem.rfind('.'));
  std::string name;
  for (const unsigned char c : stem.substr(0, stem.rfind('.'))) {
    if (std::isalnum(c) != 0 || (c >= 0x80 && ingress::IsUtf8(stem))) {
      name += static_cast<char>(c);
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() ? "t" : std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "t_" + name : name;
}

std::string ScriptFor(const InferOptions& options) {
  const SampleFile file(options.file);
  Survey survey = SurveyFile(file);
  if (const std::optional<std::string> note = NoteOnFooter(survey)) survey.notes.push_back(*note);
  std::vector<TimeCandidate> times = FindTimeCandidates(survey, options.time_column);
  uint64_t rows = TryReading(file, survey, times);
  const bool tried_with_time = !times.empty();
  RankTimeCandidates(times);
  if (options.time_column && times.empty())
    throw Error("column " + Quoted(*options.time_column) + " cannot be the event time",
                "some of its values are no times");
  if (options.time_column && options.producers && times[0].disorder.missing != 0) {
    throw Error("column " + Quoted(*options.time_column) + " is NULL in " +
                    Counted(times[0].disorder.missing, "row", "rows") +
                    ", which the event time of a stream cannot be",
                "remove those rows, or choose another column");
  }
  // Only a table with event time skips rows of nothing but separators.
  if (tried_with_time && times.empty() && survey.blank_rows != 0) rows = TryReading(file, survey, times);
  survey.rows = rows;

  Destination destination = {options.table.value_or(TableNameFor(file.table_path()))};
  if (!options.producers) destination.path = file.table_path();
  if (!options.producers && file.is_standard_input())
    survey.notes.emplace_back(
        "They came on standard input, so give them to `penstock run` in the same way, or change 'path'.");
  std::string script = WriteScript(survey, times, destination);
  TryCreating(script);
  return script;
}

}  // namespace
}  // namespace infer

std::string InferScript(const InferOptions& options) {
  try {
    return infer::ScriptFor(options);
  } catch (const Error& error) {
    throw Error((options.file == "-" ? "standard input" : options.file) + ": " + error.what(), error.hint());
  }
}

}  // namespace penstock::server
