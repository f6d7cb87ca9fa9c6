#include "dsl/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace penstock::dsl {
namespace {

// Just past `closer`, or the end.
size_t After(std::string_view text, std::string_view closer, size_t from) {
  const size_t found = text.find(closer, from);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

// Of a string that opens at `open`: its closing quote, or the end.
size_t EndOfString(std::string_view sql, size_t open) {
  size_t end = sql.find(sql[open], open + 1);
  while (end != std::string_view::npos && end + 1 < sql.size() && sql[end + 1] == sql[open])
    end = sql.find(sql[open], end + 2);
  return std::min(end, sql.size());
}

std::string_view PasswordInUrl(std::string_view text) {
  std::string_view authority = text.substr(After(text, "://", 0));
  authority = authority.substr(0, authority.find('/'));
  const size_t at = authority.rfind('@');
  return at == std::string_view::npos
             ? std::string_view()
             : authority.substr(0, at).substr(After(authority.substr(0, at), ":", 0));
}

std::string ReplaceSecrets(std::string_view sql, std::string (*cover)(std::string_view secret)) {
  std::string shown;
  size_t done = 0;
  for (const std::string_view secret : FindSecrets(sql)) {
    const auto start = static_cast<size_t>(secret.begin() - sql.begin());
    shown.append(sql.substr(done, start - done)).append(cover(secret));
    done = start + secret.size();
  }
  return shown.append(sql.substr(done));
}

}  // namespace

bool IsSecretKey(std::string_view key) {
  constexpr std::array<std::string_view, 12> kWords = {
      "password", "passwd", "passphrase", "secret",     "token",   "credential",
      "jaas",     "apikey", "accesskey",  "privatekey", "key.pem", "keystore.key"};
  std::string plain;
  for (const unsigned char c : key) {
    if (c == ' ') return false;
    if (c != '-' && c != '_') plain += static_cast<char>(std::tolower(c));
  }
  // An option of datagen's has a column's name in it.
  return !plain.starts_with("fields.") && std::ranges::any_of(kWords, [&](std::string_view word) {
    return plain.find(word) != std::string::npos;
  });
}

std::vector<std::string_view> FindSecrets(std::string_view sql) {
  std::vector<std::string_view> secrets;
  constexpr std::string_view kEndsBareWord = " \t\r\n,;)";
  bool follows_key = false;
  bool has_equals = false;
  for (size_t at = 0; at < sql.size();) {
    const std::string_view rest = sql.substr(at);
    if (rest.starts_with("--")) {
      at = After(sql, "\n", at);
    } else if (rest.starts_with("/*") && !rest.starts_with("/*+")) {
      at = After(sql, "*/", at + 2);
    } else if (rest[0] == '\'' || rest[0] == '"') {
      const size_t end = EndOfString(sql, at);
      const std::string_view text = sql.substr(at + 1, end - at - 1);
      if (const std::string_view secret = follows_key ? text : PasswordInUrl(text); !secret.empty())
        secrets.push_back(secret);
      follows_key = !follows_key && IsSecretKey(text);
      has_equals = false;
      at = end + 1;
    } else if (follows_key && has_equals && rest.find_first_of(kEndsBareWord) != 0) {
      // Its quotes were forgotten.
      at += secrets.emplace_back(rest.substr(0, rest.find_first_of(kEndsBareWord))).size();
      follows_key = false;
    } else {
      follows_key = follows_key && std::string_view(" \t\r\n=:").find(rest[0]) != std::string_view::npos;
      has_equals = follows_key && (has_equals || rest[0] == '=');
      at = rest[0] == '`' ? After(sql, "`", at + 1) : at + 1;
    }
  }
  return secrets;
}

std::string MaskSecrets(std::string_view sql) {
  return ReplaceSecrets(sql, [](std::string_view /*secret*/) { return std::string(kMask); });
}

std::string StarSecrets(std::string_view sql) {
  return ReplaceSecrets(sql, [](std::string_view secret) {
    std::string stars;
    for (const char c : secret) {
      if ((c & 0xC0) != 0x80) stars += c == '\n' ? c : '*';
    }
    return stars;
  });
}

}  // namespace penstock::dsl
