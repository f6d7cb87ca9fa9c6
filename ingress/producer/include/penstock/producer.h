#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace penstock {

// Sends rows to one table of a penstockd, over ZeroMQ or RDMA. It keeps each message until it is
// acknowledged, reconnects by itself and resends what was lost, so the table gets every message once
// and in order.
//
// Use it from one thread at a time. A thread of its own moves the bytes, but replies are handled, and
// the callbacks called, only inside the calls below. Each of those throws Failure if the daemon refuses
// or falls silent. The producer is then of no more use: progress() tells what surely arrived, and a new
// one can resume.
class Producer {
 public:
  class Failure : public std::runtime_error {
   public:
    Failure(const std::string& message, std::string hint)
        : std::runtime_error(message), hint_(std::move(hint)) {}
    // What to do about it. It may be empty.
    const std::string& hint() const { return hint_; }

   private:
    std::string hint_;
  };

  // What the daemon has acknowledged, including what it took from the producer that this one resumed.
  struct Progress {
    uint64_t messages = 0;
    uint64_t accepted = 0;
    uint64_t rejected = 0;
    uint64_t unread = 0;  // Good rows that came while no job was reading the table.
  };

  struct RejectedRow {
    uint64_t message = 0;  // Counted from 1.
    uint64_t line = 0;     // Within that message, plus its lines_before; 0 if unknown.
    std::string column;    // Empty if no one column is at fault.
    std::string cause;
    std::string text;
  };

  // For a daemon that asks for them.
  struct Credentials {
    std::string token;  // Over RDMA.
    // Over ZeroMQ, as 40 characters of Z85: the daemon's public key, and the secret one of a pair that it
    // allows.
    std::string server_key;
    std::string secret_key;
  };

  struct Options {
    std::string table;
    // The daemon keeps a watermark for each name. Empty is the table's one unnamed producer.
    std::string name;
    // Takes over from the last producer of this name, if the daemon remembers one. See resumed_at(). It fails
    // if that one sent rows but no bookmark.
    bool resume = false;
    // With `resume`: only learns resumed_at(), to check it against the input. It leaves the earlier
    // producer alone, and cannot send.
    bool look_only = false;
    // If not 0, a table with any other fingerprint, and so other columns or another format, is refused.
    uint64_t fingerprint = 0;
    // How long the daemon may leave the handshake, and later a ping, unanswered. A daemon that
    // applies back-pressure still answers, and is waited for without limit. If the table has a log, one that
    // restarts within `reply_timeout` goes on where it was.
    std::chrono::milliseconds connect_timeout{5'000};
    std::chrono::milliseconds reply_timeout{30'000};
    // Optional. Gets some of the rejected rows, each once and in order.
    std::function<void(const RejectedRow&)> on_rejection;
    // Optional. Called whenever more has been acknowledged.
    std::function<void(const Progress&)> on_progress;
    // Optional. Gets the reason, such as a full disk, when the daemon gives a new one for making it wait.
    std::function<void(const std::string&)> on_stall;
    Credentials credentials;
    // Only Message::watermark moves the producer's watermark, and its rows do not.
    bool promises_only = false;
    // Rows wait, for up to `reply_timeout`, while no job reads the table and nothing retains them.
    bool needs_reader = false;
    // The rows for a csv table are lines of JSON, which can tell NULL from any string.
    bool json_rows = false;
  };

  struct Message {
    std::string rows;  // Whole rows in the table's format, up to 64 MiB, or none.
    // Where the producer's input stands after these rows, in up to 255 bytes of any kind.
    std::string bookmark;
    // The next three take effect after the rows. This raises the producer's watermark, in milliseconds
    // since 1970.
    std::optional<int64_t> watermark;
    bool goodbye = false;  // The producer holds the table's watermark no longer, until it sends again.
    bool flush = false;    // A goodbye that closes the open windows, once no other producer is active.
    // For a piece of a longer file: its first row is data, whatever that looks like; and what to add
    // to its line numbers.
    bool no_header = false;
    uint64_t lines_before = 0;
  };

  // `address` is tcp://HOST:PORT for the daemon's --zmq endpoint, or rdma://HOST:PORT for its --rdma;
  // anything else throws std::invalid_argument. Returns once the daemon has answered.
  Producer(const std::string& address, Options options);
  Producer(Producer&& other) noexcept;
  Producer& operator=(Producer&& other) noexcept;
  // Waits for no acknowledgement, and says no goodbye: see Drain and Message.
  ~Producer();

  // The table's columns, format and fingerprint, as a JSON object.
  const std::string& description() const;
  // The last bookmark that the daemon took from the producer that this one resumed, which is where to go
  // on from. It is never the empty string. With none, start from the beginning.
  const std::optional<std::string>& resumed_at() const;
  const Progress& progress() const;
  // Messages of this size, or a little less, travel best. Over RDMA a larger one costs the daemon a copy.
  size_t best_message_bytes() const;

  // Waits while the daemon is behind, but not for the acknowledgement. A message that breaks a limit
  // throws, and leaves the producer as it was.
  void Send(Message message);
  // Handles replies for `duration`, and at least those that have come. Call it now and then while
  // there is nothing to send, so that a lost last message is noticed.
  void Poll(std::chrono::milliseconds duration);
  // Waits until every message is acknowledged.
  void Drain();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace penstock
