// A bare ZeroMQ receiver: the most that any daemon could take in from the same sender.
//
// usage: discard_rows PAYLOAD_BYTES
// Prints the loopback endpoint of its PULL socket, discards [table, payload] messages until their
// payloads add up to PAYLOAD_BYTES, then prints the time.

#include <cstdio>
#include <string>
#include <zmq.hpp>

#include "load_tool.h"

int main(int count, char** arguments) try {
  if (count != 2) {
    std::fputs("usage: discard_rows PAYLOAD_BYTES\n", stderr);
    return 2;
  }
  const uint64_t expected_bytes = std::stoull(arguments[1]);
  penstock::bench::KeepFreedMemory();
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::pull);
  socket.set(zmq::sockopt::rcvhwm, 64);  // As in the daemon.
  socket.bind("tcp://127.0.0.1:*");
  std::printf("%s\n", socket.get(zmq::sockopt::last_endpoint).c_str());
  std::fflush(stdout);

  for (uint64_t bytes = 0; bytes < expected_bytes;) {
    zmq::message_t frame;
    if (socket.recv(frame) && !frame.more()) bytes += frame.size();
  }
  std::printf("%.6f\n", penstock::bench::Seconds(std::chrono::steady_clock::now()));
} catch (const std::exception& error) {
  std::fprintf(stderr, "discard_rows: %s\n", error.what());
  return 1;
}
