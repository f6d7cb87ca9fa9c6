#include "server/send/send.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>

#include "engine/base/clock.h"
#include "ingress/producer/session.h"
#include "ingress/transports/row_cutter.h"
#include "server/process/signals.h"
#include "server/results/quantities.h"
#include "server/results/status_line.h"
#include "server/send/bookmark.h"
#include "server/send/http_link.h"
#include "server/send/input.h"
#include "server/send/replies.h"
#include "server/send/skipper.h"

namespace penstock::server {
namespace {

using ingress::RowCutter;
using std::chrono::milliseconds;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kMostRejectionsShown = 20;

Instant Now() { return Clock::System().Now(); }

// Spreads rows evenly over time, in small steps. Time lost to a quiet input or a slow daemon is
// not made up with a burst.
class Pacer {
 public:
  explicit Pacer(double rows_per_second) : rows_per_second_(rows_per_second) {}

  size_t rows_per_step() const {
    return static_cast<size_t>(std::clamp(rows_per_second_ * kStep.count(), 1.0, 1e9));
  }
  // Books `rows`, and returns how long to wait before sending them.
  milliseconds Book(uint64_t rows) {
    const Seconds now = Now().time_since_epoch();
    const Seconds at = due_ ? std::max(*due_, now - kMostLag) : now;
    due_ = at + Seconds(static_cast<double>(rows) / rows_per_second_);
    return std::chrono::ceil<milliseconds>(std::clamp(at - now, Seconds(0), kLongestWait));
  }

 private:
  static constexpr Seconds kStep{0.01};
  static constexpr Seconds kMostLag{0.1};
  static constexpr Seconds kLongestWait{1e9};  // Keeps the clock's arithmetic from overflowing.

  const double rows_per_second_;
  std::optional<Seconds> due_;
};

Error Stopped(const char* signal) {
  return Error(fmt::format("stopped by {} before the input ended", signal));
}

std::string UniqueName() {
  std::random_device random;
  return fmt::format("send-{}-{:08x}", getpid(), random());
}

// Throws std::invalid_argument for an address that could never work with these options.
std::unique_ptr<producer::Link> LinkFor(const SendOptions& options) {
  const std::string& url = options.to;
  if (url.starts_with("tcp://") || url.starts_with("rdma://"))
    return producer::Connect(url, {options.access.token, options.server_key, options.secret_key});
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    throw std::invalid_argument(Quoted(url) + " starts with none of tcp://, rdma://, http:// and https://");
  try {
    return ConnectHttp(url, options.access);
  } catch (const Error& error) {
    throw std::invalid_argument(error.what());
  }
}

// What the daemon has said of the rows. Thread-safe.
class Outcome {
 public:
  void Note(const Producer::Progress& progress) {
    const std::lock_guard lock(mutex_);
    rows_ = progress;
  }

  void Show(const Rejection& rejection) {
    if (rejections_shown_ == kMostRejectionsShown) return;
    ++rejections_shown_;
    PrintMessage("rejected: " + rejection.ToString());
  }

  void NoteRead(std::optional<double> fraction) {
    const std::lock_guard lock(mutex_);
    fraction_read_ = fraction;
  }

  // Keeps the status line up to date until Report or a stop, also while the sender is held up.
  void ShowProgress(const std::stop_token& stop) {
    std::condition_variable_any sleep;
    std::unique_lock lock(mutex_);
    const Instant start = Now();
    for (milliseconds pause(500);
         !sleep.wait_for(lock, stop, pause, [&] { return reported_ || stop.stop_requested(); });
         pause = milliseconds(250)) {
      const uint64_t rows = rows_.accepted + rows_.rejected + rows_.unread;
      std::string text = Counted(rows, "row sent", "rows sent");
      if (fraction_read_) text += fmt::format(" ({:.0f}%)", 100 * std::min(*fraction_read_, 1.0));
      text += " at " + RateText(static_cast<double>(rows) / Seconds(Now() - start).count());
      if (rows_.rejected != 0) text += ", " + CountText(rows_.rejected) + " rejected";
      if (rows_.unread != 0) text += ", " + CountText(rows_.unread) + " unread";
      if (CanShowStatus()) ShowStatus(text);
    }
  }

  // True if every acknowledged row was accepted.
  bool Report() {
    std::unique_lock lock(mutex_);
    reported_ = true;
    ClearStatus();
    const Producer::Progress rows = rows_;
    lock.unlock();
    if (const uint64_t shown = rejections_shown_; rows.rejected > shown)
      PrintMessage(fmt::format("rejected rows not shown: {}", rows.rejected - shown));
    if (rows.unread != 0)
      PrintMessage("rows went unread because no job was reading the table: start one first");
    fmt::print("accepted {}, rejected {}, unread {}\n", rows.accepted, rows.rejected, rows.unread);
    std::fflush(stdout);
    return rows.rejected == 0 && rows.unread == 0;
  }

 private:
  std::mutex mutex_;
  Producer::Progress rows_;
  std::optional<double> fraction_read_;
  bool reported_ = false;
  std::atomic<uint64_t> rejections_shown_ = 0;
};

// One run of the command.
class Sender {
 public:
  Sender(const SendOptions& options, Outcome& outcome, const std::atomic<const char*>& signal)
      : options_(options),
        outcome_(outcome),
        signal_(signal),
        input_(options.file),
        session_(Connect(/*look_only=*/options.resume)),
        cutter_(MakeCutter(ParseDescription(session_->description()))) {
    input_.Unwrap(cutter_.format().wrapping());
    if (options.rows_per_second) pacer_.emplace(*options.rows_per_second);
    if (!options.producer.empty()) bookmark_.emplace();
    if (options.resume) Resume();
  }

  void Run() {
    while (!input_.ended()) {
      ReadMore(RoomInMessage());
      if (input_.ended()) cutter_.Rescan();
      const size_t most_rows = pacer_ ? pacer_->rows_per_step() : SIZE_MAX;
      for (auto piece = cutter_.Cut(most_rows); !piece.bytes.empty(); piece = cutter_.Cut(most_rows)) {
        Send(piece, {});
      }
      Wait(milliseconds(0));
    }
    SendEnd(cutter_.CutRest());
    session_->Drain();
  }

 private:
  static RowCutter MakeCutter(const TableDescription& table) {
    Options options(table.format_options);
    return {ingress::MakeFormat(table.columns, options), table.format_options};
  }

  std::unique_ptr<producer::Session> Connect(bool look_only) {
    return std::make_unique<producer::Session>(
        LinkFor(options_),
        Producer::Options{
            .table = options_.table,
            .name = options_.producer.empty() ? UniqueName() : options_.producer,
            .resume = options_.resume,
            .look_only = look_only,
            .on_rejection =
                [this](const auto& row) { outcome_.Show({input_.name(), row.line, row.column, row.cause}); },
            .on_progress = [this](const auto& progress) { outcome_.Note(progress); },
            .on_stall =
                [](const std::string& reason) { PrintMessage("waiting for the daemon: " + reason); }});
  }

  // Taking over ends the earlier run, so the input is checked first. That run may get further meanwhile.
  void Resume() {
    Skipper skipper(input_, cutter_, *bookmark_, [this] {
      if (const char* signal = signal_) throw Stopped(signal);
      session_->Poll(milliseconds(0));
    });
    skipper.SkipTo(session_->resumed_at());
    session_.reset();
    session_ = Connect(/*look_only=*/false);
    skipper.SkipTo(session_->resumed_at());
    if (session_->resumed_at())
      PrintMessage(fmt::format("resuming {} after line {}", input_.name(), skipper.lines()));
  }

  // A row that the input leaves unfinished may be whole in that of a later run.
  void SendEnd(const RowCutter::Piece& rest) {
    const ingress::RowBounds bounds = cutter_.format().row_bounds();
    const bool sized = bounds == ingress::RowBounds::kFixedSize || bounds == ingress::RowBounds::kLength;
    if (options_.resume && !rest.bytes.empty() && bounds != ingress::RowBounds::kMessage) {
      GiveUp(Error(fmt::format("{} ends in the middle of {} {}, which was not sent", input_.name(),
                               sized ? "row" : "line", rest.lines_before + 1),
                   sized ? "resume once the rest of it is there"
                         : "resume once the rest of it is there; if it is whole, end it with a newline"));
    }
    if (sized) bookmark_.reset();  // Part of such a row is always rejected, so it is still to be sent.
    Send(rest, {.goodbye = true, .flush = options_.flush});
  }

  // What a message can take besides the header and an unfinished row, unless those are long.
  size_t RoomInMessage() const {
    const size_t best = session_->link().best_payload_bytes();
    const size_t taken = cutter_.header_bytes() + cutter_.pending_bytes();
    return taken <= best / 2 ? best - taken : best;
  }

  void ReadMore(size_t most_bytes) {
    try {
      cutter_.Append(input_.Read(most_bytes));
    } catch (const Error& error) {
      GiveUp(error);
    }
  }

  // The daemon is not at fault, so it can still count what it got and stop waiting for us. There is
  // no flush, since the open windows lack the rest of the input.
  [[noreturn]] void GiveUp(const Error& reason) {
    session_->Send({.goodbye = true});
    session_->Drain();
    throw reason;
  }

  void HeedSignal() {
    if (const char* signal = signal_) GiveUp(Stopped(signal));
  }

  void Wait(milliseconds duration) {
    do {
      HeedSignal();
      session_->Poll(std::min(duration, Input::kQuietTick));
      duration -= Input::kQuietTick;
    } while (duration.count() > 0);
  }

  void Send(const RowCutter::Piece& piece, Producer::Message message) {
    const std::string_view header = piece.bytes.empty() ? "" : piece.header.value_or("");
    message.rows.reserve(header.size() + piece.bytes.size());
    message.rows.append(header).append(piece.bytes);
    message.no_header = piece.header == "";
    message.lines_before = piece.lines_before - piece.header_lines;
    if (bookmark_ && !piece.bytes.empty()) {
      bookmark_->Pass(piece.bytes);
      message.bookmark = bookmark_->Encode();
    }
    if (pacer_ && !piece.bytes.empty())
      Wait(pacer_->Book(std::min<uint64_t>(piece.lines, pacer_->rows_per_step())));
    HeedSignal();
    session_->Send(std::move(message));
    outcome_.NoteRead(input_.FractionRead(cutter_.pending_bytes()));
  }

  const SendOptions& options_;
  Outcome& outcome_;
  const std::atomic<const char*>& signal_;  // Null until one comes.
  Input input_;
  std::unique_ptr<producer::Session> session_;
  RowCutter cutter_;
  std::optional<Pacer> pacer_;
  std::optional<Bookmark> bookmark_;  // Only a producer whose name is known can be resumed.
};

void ShowError(const Error& error) {
  PrintMessage(std::string("error: ") + error.what());
  if (!error.hint().empty()) PrintMessage("hint: " + error.hint());
}

}  // namespace

int Send(const SendOptions& options) {
  if (options.rows_per_second && !(std::isfinite(*options.rows_per_second) && *options.rows_per_second > 0)) {
    ShowError(Error("--rate must be a number of rows a second, above 0"));
    return 2;
  }
  Outcome outcome;
  std::atomic<const char*> signal = nullptr;
  HoldStopSignals();
  const SignalWatch watch(
      [&](const char* name) { signal = name; },
      [&] {
        outcome.Report();
        ShowError(Error(
            fmt::format("stopped by {}; rows that were not acknowledged may yet be taken", signal.load())));
      });
  try {
    Sender sender(options, outcome, signal);
    std::jthread progress;
    // It would get in the way of rows that are being typed.
    if (CanShowStatus() && (options.file != "-" || ::isatty(STDIN_FILENO) == 0))
      progress = std::jthread([&](const std::stop_token& stop) { outcome.ShowProgress(stop); });
    try {
      sender.Run();
    } catch (const std::exception&) {
      outcome.Report();
      throw;
    }
    return outcome.Report() ? 0 : 1;
  } catch (const std::invalid_argument& error) {
    ShowError(Error(std::string("--to will not do: ") + error.what(),
                    "by default a daemon is at tcp://127.0.0.1:7461 and http://127.0.0.1:7460"));
    return 2;
  } catch (const std::exception&) {
    ShowError(CurrentError());
    return 1;
  }
}

}  // namespace penstock::server
