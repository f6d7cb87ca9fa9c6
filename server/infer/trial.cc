#include "server/infer/trial.h"

#include <fmt/core.h>

#include "dsl/parser.h"
#include "engine/pipeline/event_time.h"
#include "ingress/formats/format.h"
#include "planner/planner.h"
#include "server/infer/script.h"
#include "server/results/quantities.h"

namespace penstock::server::infer {
namespace {

planner::Table BindLastTable(const std::string& script) {
  try {
    return planner::BindTable(std::get<dsl::CreateTable>(dsl::ParseScript(script).back().body));
  } catch (...) {
    throw Error(std::string("its table would be refused: ") + CurrentError().what());
  }
}

void Measure(const engine::EventTimeReader& reader, const engine::Bundle& bundle, memory::Pool& pool,
             Disorder& disorder) {
  reader.Read(bundle, pool, [&](size_t, size_t count, const engine::Vector& times, const auto&) {
    for (size_t row = 0; row < count; ++row) {
      if (times.IsNull(row)) {
        ++disorder.missing;
      } else {
        disorder.Add(times.values<EventTime>()[row]);
      }
    }
  });
}

Error NoTableTakes(const Rejection& row, uint64_t lines_before) {
  return Error(fmt::format("line {}{}: {}", lines_before + row.line,
                           row.column.empty() ? "" : ", column " + Quoted(row.column), row.cause),
               "mend or remove such lines; or infer from a copy without them, and set 'errors' = 'skip'");
}

}  // namespace

uint64_t TryReading(const SampleFile& file, const Survey& survey, std::vector<TimeCandidate>& times) {
  planner::Table table = BindLastTable(TrialStatement(survey, times));
  std::vector<Option> given = {{"format", survey.format}};
  for (const TableOption& option : survey.options) given.push_back({option.key, option.value});
  Options options(std::move(given));
  const ingress::FormatPtr format = ingress::MakeFormat(table.stored, options, !times.empty());
  table.layout = format->layout();
  std::vector<std::shared_ptr<const engine::EventTimeReader>> readers(times.size());
  for (size_t i = 0; i < times.size(); ++i) {
    table.watermark = {.column = table.stored.size() + i};
    readers[i] = planner::CompileEventTime(table);
  }

  memory::Pool pool({.hbm_mode = memory::HbmMode::kOff});
  std::optional<std::string> header;
  uint64_t rows = 0, lines = 0;
  file.ReadPieces(
      format->wrapping(), [&](std::string_view text) { return format->WholeRows(text, header); },
      [&](std::string_view piece) {
        const engine::Decoded decoded = format->Decode({piece}, header, pool);
        if (decoded.rejected != 0) throw NoTableTakes(decoded.rejections.front(), lines);
        if (const auto found = header ? std::nullopt : format->Header(piece)) header = found->text;
        lines += decoded.line_count;
        if (decoded.bundle == nullptr) return true;
        rows += decoded.bundle->size();
        for (size_t i = 0; i < times.size(); ++i)
          Measure(*readers[i], *decoded.bundle, pool, times[i].disorder);
        return true;
      });
  if (rows < survey.rows || rows > survey.rows + survey.blank_rows) {
    throw Error(fmt::format("it seems to have {}, but a table would read {}",
                            Counted(survey.rows, "row", "rows"), rows),
                "remove any lines above its header");
  }
  return rows;
}

void TryCreating(const std::string& script) { BindLastTable(script); }

}  // namespace penstock::server::infer
