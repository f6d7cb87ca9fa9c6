// The load generator of scripts/bench. It costs one copy of each row, besides ZeroMQ's own work.
//
// Each FILE holds one second of a table's packed rows, whose first field is event time in
// milliseconds. They are sent WINDOWS times, a second later each time and all tables in step, and
// then one row that closes the last window. When paced, a window takes a second of the clock: a
// message leaves once its last row is due, or as soon after as back-pressure allows.
//
// WINDOWS is a number, or else a schedule such as 50:0,100:2, with an entry for each window: the
// percentage of its rows to send, and the seconds by which a second producer holds the watermark back.
//
// It prints a JSON object: when it started, its CPU time with and without ZeroMQ's threads, and how
// far behind it ever was.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <memory>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <vector>
#include <zmq.hpp>

#include "engine/base/error.h"
#include "engine/base/type.h"
#include "load_tool.h"
#include "penstock/producer.h"

namespace penstock::bench {
namespace {

using std::chrono::steady_clock;

constexpr const char* kUsage =
    "usage: replay_rows acknowledged|push ENDPOINT paced|unpaced WINDOWS MESSAGE_BYTES "
    "(TABLE FILE ROW_BYTES)...\n";
constexpr int64_t kWindowMillis = 1000;
// So that at a low rate no row waits more than 5 ms for its message to fill.
constexpr size_t kLeastPacedMessagesPerWindow = 200;

struct WindowLoad {
  size_t percent = 100;
  std::optional<int64_t> watermark_lag_seconds;
};

std::vector<WindowLoad> ReadSchedule(const std::string& text) {
  if (text.find(':') == std::string::npos) return std::vector<WindowLoad>(std::stoul(text));
  std::vector<WindowLoad> schedule;
  std::istringstream entries(text);
  for (std::string entry; std::getline(entries, entry, ',');)
    schedule.push_back(
        {std::min<size_t>(std::stoul(entry), 100), std::stoll(entry.substr(entry.find(':') + 1))});
  return schedule;
}

// A connection to one table. It is ready for rows once it is constructed.
class Sender {
 public:
  virtual ~Sender() = default;
  virtual void Send(std::string rows) = 0;
  // Keeps the table's watermark at or before `time`, until the next call or Finish.
  virtual void HoldWatermark(EventTime time) = 0;
  // Returns once every message has left.
  virtual void Finish() = 0;
};

class AcknowledgedSender final : public Sender {
 public:
  AcknowledgedSender(const std::string& endpoint, const std::string& table)
      : endpoint_(endpoint), table_(table), producer_(endpoint, {.table = table}) {}

  void Send(std::string rows) override { producer_.Send({.rows = std::move(rows)}); }
  void HoldWatermark(EventTime time) override {
    if (laggard_) {
      laggard_->Send({.watermark = time});
      return;
    }
    // Until the table has heard from both, either could run ahead alone and close windows early.
    laggard_.emplace(endpoint_, Producer::Options{table_, "laggard"});
    for (Producer* producer : {&producer_, &*laggard_}) {
      producer->Send({.watermark = time});
      producer->Drain();
    }
  }
  void Finish() override {
    producer_.Drain();
    if (!laggard_) return;
    laggard_->Send({.goodbye = true});
    laggard_->Drain();
  }

 private:
  const std::string endpoint_;
  const std::string table_;
  Producer producer_;
  std::optional<Producer> laggard_;
};

class PushSender final : public Sender {
 public:
  PushSender(const std::string& endpoint, std::string table) : table_(std::move(table)) {
    constexpr int kPatienceMillis = 30'000;
    socket_.set(zmq::sockopt::sndhwm, 8);  // Few enough to be still in the cache when they leave.
    socket_.set(zmq::sockopt::immediate, true);
    socket_.set(zmq::sockopt::sndtimeo, kPatienceMillis);
    socket_.set(zmq::sockopt::linger, kPatienceMillis);
    socket_.connect(endpoint);
    zmq_pollitem_t writable = {socket_.handle(), 0, ZMQ_POLLOUT, 0};
    if (zmq_poll(&writable, 1, kPatienceMillis) != 1) throw Error("nothing listens at " + endpoint);
  }

  void Send(std::string rows) override {
    auto* owner = new std::string(std::move(rows));
    zmq::message_t payload(
        owner->data(), owner->size(), [](void*, void* held) { delete static_cast<std::string*>(held); },
        owner);
    if (!socket_.send(zmq::buffer(table_), zmq::send_flags::sndmore) ||
        !socket_.send(payload, zmq::send_flags::none)) {
      throw Error("the receiver has stopped taking messages");
    }
  }

  void HoldWatermark(EventTime /*time*/) override {
    throw Error("a schedule needs the acknowledged protocol");
  }

  void Finish() override {
    socket_.close();
    context_.close();
  }

 private:
  const std::string table_;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::push};
};

// The mapping lasts as long as the process.
std::string_view MapFile(const std::string& path) {
  const size_t size = std::filesystem::file_size(path);
  const int descriptor = ::open(path.c_str(), O_RDONLY);
  const void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
  ::close(descriptor);
  if (bytes == MAP_FAILED) throw Error("cannot map " + path);
  return {static_cast<const char*>(bytes), size};
}

struct Table {
  size_t row_count() const { return rows.size() / row_bytes; }

  EventTime TimeOf(size_t row) const {
    EventTime time = 0;
    std::memcpy(&time, rows.data() + row * row_bytes, sizeof(time));
    return time;
  }

  void Send(size_t first, size_t end, int64_t later_by_millis) const {
    std::string message(rows.substr(first * row_bytes, (end - first) * row_bytes));
    const size_t stride = row_bytes;
    for (char *row = message.data(), *stop = row + message.size(); row != stop; row += stride) {
      int64_t time = 0;
      std::memcpy(&time, row, sizeof(time));
      time += later_by_millis;
      std::memcpy(row, &time, sizeof(time));
    }
    sender->Send(std::move(message));
  }

  std::string_view rows;
  size_t row_bytes;
  std::unique_ptr<Sender> sender;
};

std::vector<Table> Connect(bool acknowledged, const std::string& endpoint,
                           std::span<const std::string> triples) {
  std::vector<Table> tables;
  for (; !triples.empty(); triples = triples.subspan(3)) {
    Table& table = tables.emplace_back(Table{MapFile(triples[1]), std::stoul(triples[2])});
    if (table.row_bytes < sizeof(int64_t) || table.rows.size() % table.row_bytes != 0 ||
        table.row_count() != tables[0].row_count()) {
      throw Error(triples[1] + " must hold whole rows, and as many as the other files");
    }
    if (acknowledged) {
      table.sender = std::make_unique<AcknowledgedSender>(endpoint, triples[0]);
    } else {
      table.sender = std::make_unique<PushSender>(endpoint, triples[0]);
    }
  }
  return tables;
}

double CpuSeconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

void Replay(const std::vector<Table>& tables, bool paced, const std::vector<WindowLoad>& schedule,
            size_t message_bytes) {
  const auto windows = static_cast<int64_t>(schedule.size());
  const size_t rows = tables[0].row_count();
  // A schedule gives the same rows whether it is paced or not.
  const size_t most_rows =
      paced || schedule.at(0).watermark_lag_seconds ? rows / kLeastPacedMessagesPerWindow : rows;
  const size_t message_rows = std::max<size_t>(std::min(message_bytes / tables[0].row_bytes, most_rows), 1);

  const double process_start = CpuSeconds(CLOCK_PROCESS_CPUTIME_ID);
  const double thread_start = CpuSeconds(CLOCK_THREAD_CPUTIME_ID);
  const steady_clock::time_point start = steady_clock::now();
  std::chrono::duration<double> most_behind{0};
  for (int64_t window = 0; window < windows; ++window) {
    for (size_t first = 0; first < rows; first += message_rows) {
      const size_t end = std::min(first + message_rows, rows);
      const auto due =
          start + std::chrono::seconds(window) + std::chrono::nanoseconds(end * 1'000'000'000 / rows);
      if (paced) std::this_thread::sleep_until(due);
      const auto [percent, lag] = schedule[window];
      for (const Table& table : tables) {
        if (lag) table.sender->HoldWatermark(table.TimeOf(first) + (window - *lag) * kWindowMillis);
        table.Send(first, first + (end - first) * percent / 100, window * kWindowMillis);
      }
      if (paced) most_behind = std::max<decltype(most_behind)>(most_behind, steady_clock::now() - due);
    }
  }
  for (const Table& table : tables) table.Send(0, 1, (windows + 1) * kWindowMillis - 1);
  for (const Table& table : tables) table.sender->Finish();
  std::printf(R"({"start": %.6f, "cpu_seconds": %.6f, "own_cpu_seconds": %.6f, "most_behind_seconds": %.6f})",
              Seconds(start), CpuSeconds(CLOCK_PROCESS_CPUTIME_ID) - process_start,
              CpuSeconds(CLOCK_THREAD_CPUTIME_ID) - thread_start, most_behind.count());
}

}  // namespace
}  // namespace penstock::bench

int main(int count, char** arguments) try {
  using namespace penstock::bench;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() < 8 || (words.size() - 5) % 3 != 0 || (words[0] != "acknowledged" && words[0] != "push") ||
      (words[2] != "paced" && words[2] != "unpaced")) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  KeepFreedMemory();
  Replay(Connect(words[0] == "acknowledged", words[1], std::span(words).subspan(5)), words[2] == "paced",
         ReadSchedule(words[3]), std::stoul(words[4]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "replay_rows: %s\n", error.what());
  return 1;
}
