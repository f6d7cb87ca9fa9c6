#include "server/settings/access.h"

#include <fcntl.h>

#include <algorithm>
#include <sstream>

#include "engine/base/descriptor.h"
#include "ingress/protocol/curve_keys.h"

namespace penstock::server {
namespace {

std::string ReadSecretFile(const std::filesystem::path& path) {
  constexpr size_t kMostBytes = 4096;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(kMostBytes, '\0');
  const ssize_t count = file ? ::read(file.get(), text.data(), text.size()) : -1;
  if (const int code = errno; count < 0) throw SystemError("cannot read " + path.string(), code);
  text.resize(static_cast<size_t>(count));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::optional<std::string> ReadUnlessNone(Options& options, std::string_view key) {
  const std::optional<std::string> text = options.String(key);
  return text == "none" || text == "" ? std::nullopt : text;
}

std::vector<std::string> ReadList(Options& options, std::string_view key) {
  std::string text = ReadUnlessNone(options, key).value_or("");
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  std::vector<std::string> list;
  for (std::string word; words >> word;) list.push_back(word);
  return list;
}

void RequireTogether(const Options& options, const std::string& first, bool has_first,
                     const std::string& second, bool has_second) {
  if (has_first != has_second)
    options.Refuse(has_first ? first : second, "'" + first + "' and '" + second + "' need each other");
}

}  // namespace

void CheckToken(const std::string& token, const std::string& source) {
  constexpr size_t kLeastCharacters = 16;
  if (token.size() >= kLeastCharacters &&
      std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    return;
  throw Error("the token in " + source + " must be at least 16 characters of ASCII, with no spaces",
              "openssl rand -hex 32 makes one");
}

std::string ReadTokenFile(const std::filesystem::path& path) {
  std::string token = ReadSecretFile(path);
  CheckToken(token, path.string());
  return token;
}

std::string ReadSecretKeyFile(const std::filesystem::path& path) {
  std::string key = ReadSecretFile(path);
  if (protocol::DecodeCurveKey(key)) return key;
  throw Error(path.string() + " does not hold a CURVE key, which is 40 characters of Z85",
              "penstock keygen FILE makes one");
}

Access ReadAccess(Options& options) {
  constexpr int64_t kMostConnections = 1'000'000;
  Access access;
  if (const auto path = ReadUnlessNone(options, "auth.token_file")) access.token = ReadTokenFile(*path);
  access.certificate = ReadUnlessNone(options, "http.certificate_file");
  access.key = ReadUnlessNone(options, "http.key_file");
  RequireTogether(options, "http.certificate_file", access.certificate.has_value(), "http.key_file",
                  access.key.has_value());
  access.hosts = ReadList(options, "http.hosts");

  ingress::ZmqAccess& zmq = access.zmq;
  if (const auto path = ReadUnlessNone(options, "zmq.key_file")) zmq.secret_key = ReadSecretKeyFile(*path);
  zmq.allowed_keys = ReadList(options, "zmq.allowed_keys");
  RequireTogether(options, "zmq.key_file", !zmq.secret_key.empty(), "zmq.allowed_keys",
                  !zmq.allowed_keys.empty());
  for (const std::string& key : zmq.allowed_keys) {
    if (!protocol::DecodeCurveKey(key))
      options.Refuse("zmq.allowed_keys", Quoted(key) + " in 'zmq.allowed_keys' is not 40 characters of Z85");
  }
  zmq.most_connections =
      options.Integer("zmq.max_connections", 1, kMostConnections).value_or(zmq.most_connections);
  access.insecure = options.Boolean("endpoints.insecure").value_or(false);
  return access;
}

}  // namespace penstock::server
