#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct ssl_ctx_st;
struct ssl_st;

namespace penstock::http {

// One end's certificates. Immutable, and cheap to copy. Making one throws Error, naming the file at fault.
class TlsContext {
 public:
  // Both are PEM files.
  static TlsContext ForServer(const std::filesystem::path& certificates, const std::filesystem::path& key);
  // It trusts the authorities in that PEM file, or else the system's.
  static TlsContext ForClient(const std::optional<std::filesystem::path>& authorities);

 private:
  friend class TlsStream;
  explicit TlsContext(bool is_server);

  std::shared_ptr<ssl_ctx_st> context_;
};

// TLS over a socket that does not block, and that it does not own. The first reads and writes make the
// handshake. Used by one thread.
class TlsStream {
 public:
  struct Outcome {
    enum class Kind : uint8_t { kMoved, kWantsInput, kWantsOutput, kEnded, kFailed };

    Kind kind;
    size_t bytes = 0;
  };

  // A client gives the `host` that the certificate must be for.
  TlsStream(const TlsContext& context, int socket, const std::optional<std::string>& host);

  Outcome Read(std::span<char> into);
  // One that has wanted something must be tried again with the same bytes.
  Outcome Write(std::string_view bytes);
  // Whether a read would give bytes that have left the socket already.
  bool has_input() const;
  // Tells the peer that nothing more is coming, if that needs no wait.
  void End();
  const std::string& failure() const { return failure_; }

 private:
  Outcome Judge(int result, size_t bytes);

  std::shared_ptr<ssl_st> stream_;
  std::string failure_;
};

}  // namespace penstock::http
