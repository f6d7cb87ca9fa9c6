#include "server/results/wire.h"

#include <utility>

#include "engine/base/value_text.h"

namespace penstock::server::wire {
namespace {

std::string ValueOf(const std::vector<JsonMember>& members, std::string_view key) {
  for (const JsonMember& member : members) {
    if (member.key == key) return std::string(member.value.value_or(""));
  }
  return {};
}

std::vector<ResultColumn> ParseSchema(std::string_view json) {
  JsonReader list;
  JsonReader column;
  std::vector<ResultColumn> columns;
  for (const JsonMember& element : list.Read(json)) {
    const std::vector<JsonMember>& members = column.Read(element.value.value_or(""));
    columns.push_back({ValueOf(members, "name"), ValueOf(members, "type"),
                       static_cast<size_t>(ParseInteger(ValueOf(members, "width")).value_or(0))});
  }
  return columns;
}

Error ParseError(std::string_view json) {
  JsonReader reader;
  const std::vector<JsonMember>& members = reader.Read(json);
  const auto number = [&](std::string_view key) {
    return static_cast<uint32_t>(ParseInteger(ValueOf(members, key)).value_or(0));
  };
  return Error(ValueOf(members, "message"), ValueOf(members, "hint"),
               {number("line"), number("column"), number("length")});
}

}  // namespace

std::string SchemaJson(const std::vector<ResultColumn>& columns) {
  std::vector<std::string> elements;
  elements.reserve(columns.size());
  for (const auto& [name, type, width] : columns) {
    JsonObject column;
    column.Text("name", name).Text("type", type);
    if (width != 0) column.Number("width", width);
    elements.push_back(column.ToString());
  }
  return JsonArray(elements);
}

std::string SchemaLine(const std::vector<ResultColumn>& columns) {
  return JsonObject().Raw("schema", SchemaJson(columns)).Line();
}

std::string RowLines(std::string_view rows) {
  std::string lines;
  for (size_t end = 0; (end = rows.find('\n')) != std::string_view::npos; rows.remove_prefix(end + 1))
    lines.append("{\"row\":").append(rows.substr(0, end)).append("}\n");
  return lines;
}

std::string NoticeLine(std::string_view notice) { return JsonObject().Text("notice", notice).Line(); }

std::string HeartbeatLine(std::string_view status) {
  JsonObject details;
  if (!status.empty()) details.Text("status", status);
  return JsonObject().Raw("heartbeat", details.ToString()).Line();
}

std::string EndLine(size_t statements, const std::vector<std::string>& jobs) {
  std::vector<std::string> names;
  names.reserve(jobs.size());
  for (const std::string& job : jobs) names.push_back(JsonString(job));
  return JsonObject()
      .Raw("end", JsonObject().Number("statements", statements).Raw("jobs", JsonArray(names)).ToString())
      .Line();
}

std::string ErrorJson(const Error& error) {
  const Position position = error.position();
  const auto placed = [&](uint32_t number) { return position.line == 0 ? "null" : std::to_string(number); };
  JsonObject details;
  details.Text("message", error.what())
      .Raw("line", placed(position.line))
      .Raw("column", placed(position.column))
      .Raw("length", placed(position.length))
      .Raw("hint", error.hint().empty() ? "null" : JsonString(error.hint()));
  return details.ToString();
}

std::string ErrorLine(const Error& error) { return JsonObject().Raw("error", ErrorJson(error)).Line(); }

void Reader::Read(std::string_view bytes) {
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    ReadLine(partial_line_.append(bytes.substr(0, end)));
    partial_line_.clear();
  }
  partial_line_ += bytes;
  PassOnRows();
  listener_.OnWait([this] { return status_; });
}

void Reader::ReadLine(std::string_view line) {
  status_.clear();
  // Keys that a later daemon may add are skipped.
  for (const auto& [key, member] : json_.Read(line)) {
    const std::string_view value = member.value_or("");
    if (key == "row") {
      rows_.append(value).append("\n");
      continue;
    }
    PassOnRows();
    if (key == "schema") listener_.OnSchema(ParseSchema(value), true);
    if (key == "notice") listener_.OnNotice(std::string(value));
    if (key == "heartbeat") status_ = ValueOf(JsonReader().Read(value), "status");
    if (key == "end") ended_ = true;
    if (key == "error") throw ParseError(value);
  }
}

void Reader::PassOnRows() {
  if (!rows_.empty()) listener_.OnRows(std::exchange(rows_, {}));
}

}  // namespace penstock::server::wire
