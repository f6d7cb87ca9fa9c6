#include "server/send/replies.h"

#include <simdjson.h>

#include <optional>

namespace penstock::server {
namespace {

using Json = simdjson::dom::element;

std::string StringOf(Json json) { return std::string(json.get_string().value()); }

Type ParseType(std::string_view text) {
  if (const std::optional<Type> type = Type::FromString(text)) return *type;
  throw Error("the table has a column of type " + Quoted(text) + ", which this client does not know");
}

}  // namespace

TableDescription ParseDescription(const std::string& text) try {
  simdjson::dom::parser parser;
  const Json json = parser.parse(text);
  TableDescription table;
  const simdjson::dom::array columns = json["columns"];
  for (const Json column : columns) {
    table.columns.push_back(
        {StringOf(column["name"]), ParseType(StringOf(column["type"])), column["nullable"].get_bool()});
  }
  const simdjson::dom::object options = json["options"];
  for (const auto& [key, value] : options)
    table.format_options.push_back({std::string(key), StringOf(value)});
  return table;
} catch (const simdjson::simdjson_error&) {
  throw Error("the reply is not what penstockd sends: " + Quoted(text));
}

Error ErrorOf(const http::Response& response) try {
  simdjson::dom::parser parser;
  const Json error = parser.parse(response.body)["error"];
  return Error(StringOf(error["message"]), error["hint"].is_string() ? StringOf(error["hint"]) : "");
} catch (const simdjson::simdjson_error&) {
  return Error("the reply has status " + std::to_string(response.status) + ": " + Quoted(response.body));
}

}  // namespace penstock::server
