#include "server/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cerrno>
#include <system_error>

#include "engine/base/error.h"

namespace penstock::http {
namespace {

// The first is the cause, and the rest are those who passed it on.
std::string TakeTlsError() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (code == 0) return std::generic_category().message(errno);
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "an unknown TLS error";
}

void CheckLoaded(int result, const char* what, const std::filesystem::path& path) {
  if (result != 1)
    throw Error(std::string("cannot use ") + path.string() + " as " + what + ": " + TakeTlsError());
}

}  // namespace

TlsContext::TlsContext(bool is_server)
    : context_(SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method()), SSL_CTX_free) {
  if (context_ == nullptr) throw Error("cannot start TLS: " + TakeTlsError());
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
  // HTTP itself tells a message that is cut short.
  SSL_CTX_set_options(context_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_num_tickets(context_.get(), 0);
  // Or else a key with a passphrase would have the daemon prompt for it.
  SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return -1; });
}

TlsContext TlsContext::ForServer(const std::filesystem::path& certificates,
                                 const std::filesystem::path& key) {
  TlsContext tls(true);
  SSL_CTX* const context = tls.context_.get();
  CheckLoaded(SSL_CTX_use_certificate_chain_file(context, certificates.c_str()), "a certificate",
              certificates);
  CheckLoaded(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), "the certificate's key",
              key);
  CheckLoaded(SSL_CTX_check_private_key(context), "the certificate's key", key);
  return tls;
}

TlsContext TlsContext::ForClient(const std::optional<std::filesystem::path>& authorities) {
  TlsContext tls(false);
  SSL_CTX* const context = tls.context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (!authorities) SSL_CTX_set_default_verify_paths(context);
  if (authorities)
    CheckLoaded(SSL_CTX_load_verify_file(context, authorities->c_str()), "trusted certificates",
                *authorities);
  return tls;
}

TlsStream::TlsStream(const TlsContext& context, int socket, const std::optional<std::string>& host)
    : stream_(SSL_new(context.context_.get()), SSL_free) {
  SSL* const stream = stream_.get();
  bool is_ready = stream != nullptr && SSL_set_fd(stream, socket) == 1;
  if (is_ready && host && X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(stream), host->c_str()) != 1)
    is_ready =
        SSL_set1_host(stream, host->c_str()) == 1 && SSL_set_tlsext_host_name(stream, host->c_str()) == 1;
  if (!is_ready) throw Error("cannot start TLS: " + TakeTlsError());
  host ? SSL_set_connect_state(stream) : SSL_set_accept_state(stream);
}

TlsStream::Outcome TlsStream::Read(std::span<char> into) {
  size_t bytes = 0;
  ERR_clear_error();
  const int result = SSL_read_ex(stream_.get(), into.data(), into.size(), &bytes);
  return Judge(result, bytes);
}

TlsStream::Outcome TlsStream::Write(std::string_view bytes) {
  size_t written = 0;
  ERR_clear_error();
  const int result = SSL_write_ex(stream_.get(), bytes.data(), bytes.size(), &written);
  return Judge(result, written);
}

bool TlsStream::has_input() const { return SSL_pending(stream_.get()) > 0; }

void TlsStream::End() {
  if (failure_.empty()) SSL_shutdown(stream_.get());
}

TlsStream::Outcome TlsStream::Judge(int result, size_t bytes) {
  using enum Outcome::Kind;
  switch (SSL_get_error(stream_.get(), result)) {
    case SSL_ERROR_NONE:
      return {kMoved, bytes};
    case SSL_ERROR_WANT_READ:
      return {kWantsInput};
    case SSL_ERROR_WANT_WRITE:
      return {kWantsOutput};
    case SSL_ERROR_ZERO_RETURN:
      return {kEnded};
    default:
      const long verdict = SSL_get_verify_result(stream_.get());
      if (failure_.empty())
        failure_ = verdict == X509_V_OK ? TakeTlsError()
                                        : std::string("its certificate is not trusted: ") +
                                              X509_verify_cert_error_string(verdict);
      return {kFailed};
  }
}

}  // namespace penstock::http
