#pragma once

#include <string>
#include <string_view>
#include <vector>

// Keeps passwords and the like out of whatever is shown. Pure functions, which take any text, valid SQL or
// not.
namespace penstock::dsl {

inline constexpr std::string_view kMask = "******";

// Whether the value of an option with this key is secret.
bool IsSecretKey(std::string_view key);

// The values of such options in `sql`, and the passwords in its URLs, in order.
std::vector<std::string_view> FindSecrets(std::string_view sql);

// With kMask for each.
std::string MaskSecrets(std::string_view sql);
// With a star for each character, so that all else keeps its position.
std::string StarSecrets(std::string_view sql);

}  // namespace penstock::dsl
