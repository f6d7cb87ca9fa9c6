#include "ingress/protocol/curve_keys.h"

#include <zmq.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "engine/base/error.h"

namespace penstock::protocol {
namespace {

constexpr size_t kKeyBytes = 32;
constexpr size_t kKeyCharacters = 40;
using KeyText = std::array<char, kKeyCharacters + 1>;

}  // namespace

std::optional<std::string> DecodeCurveKey(const std::string& text) {
  std::string bytes(kKeyBytes, '\0');
  if (std::strlen(text.c_str()) != kKeyCharacters ||
      zmq_z85_decode(reinterpret_cast<uint8_t*>(bytes.data()), text.c_str()) == nullptr)
    return std::nullopt;
  return bytes;
}

std::optional<std::string> PublicKeyOf(const std::string& secret_key) {
  KeyText key{};
  if (!DecodeCurveKey(secret_key) || zmq_curve_public(key.data(), secret_key.c_str()) != 0)
    return std::nullopt;
  return key.data();
}

std::string NewSecretKey() {
  KeyText public_key{};
  KeyText secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) throw Error("this libzmq has no CURVE");
  return secret_key.data();
}

}  // namespace penstock::protocol
