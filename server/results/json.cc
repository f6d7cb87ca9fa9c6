#include "server/results/json.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/utf8.h"

namespace penstock::server {
namespace {

namespace ondemand = simdjson::ondemand;

std::optional<std::string_view> TextOf(ondemand::value value) {
  const ondemand::json_type type = value.type();
  if (type == ondemand::json_type::null) return std::nullopt;
  return type == ondemand::json_type::string ? value.get_string().value()
                                             : simdjson::to_json_string(value).value();
}

}  // namespace

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const size_t length = Utf8SequenceLength(text);
    const auto byte = static_cast<unsigned char>(text.front());
    if (length == 0) {
      json += "\\ufffd";
    } else if (byte == '"' || byte == '\\') {
      json += {'\\', text.front()};
    } else if (byte < 0x20) {
      json += byte == '\n' ? "\\n" : fmt::format("\\u{:04x}", byte);
    } else {
      json += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return json + '"';
}

std::string JsonArray(const std::vector<std::string>& elements) {
  std::string json;
  for (const std::string& element : elements) json += (json.empty() ? "" : ",") + element;
  return "[" + json + "]";
}

JsonObject& JsonObject::Raw(std::string_view key, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  members_.append(JsonString(key)).append(":").append(json);
  return *this;
}

struct JsonReader::Parser {
  ondemand::parser parser;
  std::string padded;
};

JsonReader::JsonReader() : parser_(std::make_unique<Parser>()) {}
JsonReader::~JsonReader() = default;

const std::vector<JsonMember>& JsonReader::Read(std::string_view json) {
  std::string& padded = parser_->padded;
  padded.assign(json).append(simdjson::SIMDJSON_PADDING, ' ');
  members_.clear();
  try {
    ondemand::document document = parser_->parser.iterate(padded.data(), json.size(), padded.size());
    if (document.type().value() == ondemand::json_type::array) {
      for (const ondemand::value element : document.get_array()) members_.push_back({{}, TextOf(element)});
    } else {
      for (ondemand::field field : document.get_object())
        members_.push_back({field.unescaped_key().value(), TextOf(field.value())});
    }
  } catch (const simdjson::simdjson_error&) {
    throw Error("expected JSON, not " + Quoted(json));
  }
  return members_;
}

}  // namespace penstock::server
