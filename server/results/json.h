#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Just enough JSON for the HTTP API. Numbers stay text throughout, since a DECIMAL fits no machine
// type and a DOUBLE must come out spelled as it went in.
namespace penstock::server {

// With its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);
// `elements` are JSON already.
std::string JsonArray(const std::vector<std::string>& elements);

class JsonObject {
 public:
  // `json` is JSON already.
  JsonObject& Raw(std::string_view key, std::string_view json);
  JsonObject& Text(std::string_view key, std::string_view text) { return Raw(key, JsonString(text)); }
  JsonObject& Number(std::string_view key, uint64_t number) { return Raw(key, std::to_string(number)); }

  std::string ToString() const { return "{" + members_ + "}"; }
  std::string Line() const { return ToString() + "\n"; }

 private:
  std::string members_;
};

struct JsonMember {
  std::string_view key;  // Empty in an array.
  // A string's content, nothing for null, and any other value just as it was written.
  std::optional<std::string_view> value;
};

// Used by one thread at a time.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  // The members of an object, repeated keys included, or the elements of an array. They last until
  // the next call. Throws Error if `json` is neither.
  const std::vector<JsonMember>& Read(std::string_view json);

 private:
  struct Parser;
  const std::unique_ptr<Parser> parser_;
  std::vector<JsonMember> members_;
};

}  // namespace penstock::server
