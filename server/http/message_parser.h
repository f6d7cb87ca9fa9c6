#pragma once

// Internal to this folder: it includes Beast.

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <cstdint>
#include <limits>
#include <string>

#include "server/http/timed_socket.h"
#include "server/http/url.h"

namespace penstock::http {

// Reads one request or response with Beast's parser, and keeps the few parts of it that we use.
// Beast's message types and read algorithms would triple the time that this folder takes to compile.
template <bool kIsRequest>
class MessageParser final : public boost::beast::http::basic_parser<kIsRequest> {
 public:
  using ErrorCode = TimedSocket::ErrorCode;

  // The caller bounds the body, by emptying it or by giving up.
  MessageParser() { this->body_limit(std::numeric_limits<uint64_t>::max()); }

  // Parses what `buffer` holds, reading once if that is not enough, and pauses after the header.
  // `buffer` keeps what belongs to the next message. Unless it may `wait`, it fails as
  // would_block when nothing has come.
  ErrorCode ReadSome(TimedSocket& stream, boost::beast::flat_buffer& buffer, bool wait = true) {
    constexpr size_t kReadBytes = size_t{64} << 10;
    ErrorCode error;
    if (buffer.size() != 0) {
      this->eager(this->is_header_done());
      const size_t used = this->put(buffer.data(), error);
      buffer.consume(used);
      if (error != boost::beast::http::error::need_more) return error;
      if (used != 0) return {};
      // Beast limits the header, but not the line that starts a chunk.
      if (buffer.size() > kReadBytes) return boost::beast::http::error::bad_chunk;
    }
    if (!wait && !stream.Await(POLLIN, std::chrono::milliseconds(0))) return boost::asio::error::would_block;
    buffer.commit(stream.read_some(buffer.prepare(kReadBytes), error));
    if (error == boost::asio::error::eof && this->got_some()) {
      error = {};
      this->put_eof(error);
    }
    return error;
  }

  std::string method;
  std::string target;
  unsigned status = 0;
  int version = 11;  // 10 for HTTP/1.0.
  bool expects_continue = false;
  Credentials credentials;
  std::string body;  // What has come since the caller last emptied it.

 private:
  using Text = boost::beast::string_view;

  void on_request_impl(boost::beast::http::verb, Text method_text, Text target_text, int http_version,
                       ErrorCode&) override {
    method = method_text;
    target = target_text;
    version = http_version;
  }
  void on_response_impl(int code, Text, int http_version, ErrorCode&) override {
    status = static_cast<unsigned>(code);
    version = http_version;
  }
  void on_field_impl(boost::beast::http::field name, Text, Text value, ErrorCode&) override {
    if (name == boost::beast::http::field::expect)
      expects_continue = boost::beast::iequals(value, "100-continue");
    // A field that is repeated is a list, which then matches nothing.
    const auto add = [&](std::optional<std::string>& field) {
      field = (field ? *field + ", " : "") + std::string(value);
    };
    if (name == boost::beast::http::field::host) add(credentials.host);
    if (name == boost::beast::http::field::origin) add(credentials.origin);
    if (name == boost::beast::http::field::authorization) add(credentials.authorization);
  }
  size_t on_body_impl(Text piece, ErrorCode&) override {
    body.append(piece.data(), piece.size());
    return piece.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text piece, ErrorCode& error) override {
    return on_body_impl(piece, error);
  }
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, ErrorCode&) override {}
  void on_chunk_header_impl(uint64_t, Text, ErrorCode&) override {}
  void on_finish_impl(ErrorCode&) override {}
};

}  // namespace penstock::http
