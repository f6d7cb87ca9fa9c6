#pragma once

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <string>
#include <string_view>

namespace penstock::protocol {

// Its SHA-256. Over RDMA, which is not encrypted, this stands for the token and so does not give HTTP away.
inline std::string TokenDigest(std::string_view token) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

// In a time that tells nothing of the token.
inline bool IsDigestOf(std::string_view digest, std::string_view token) {
  const std::string wanted = TokenDigest(token);
  return digest.size() == wanted.size() && CRYPTO_memcmp(digest.data(), wanted.data(), wanted.size()) == 0;
}

}  // namespace penstock::protocol
