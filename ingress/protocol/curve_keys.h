#pragma once

#include <optional>
#include <string>

// ZeroMQ's CURVE keys, which people write as 40 characters of Z85. Pure functions.
namespace penstock::protocol {

// Its 32 bytes, or nothing if it is no key.
std::optional<std::string> DecodeCurveKey(const std::string& text);
std::optional<std::string> PublicKeyOf(const std::string& secret_key);
// Throws Error if libzmq was built without CURVE.
std::string NewSecretKey();

}  // namespace penstock::protocol
