// A daemon's store and jobs, over a disk that fails and loses power.

#include <thread>

#include "fragile_disk.h"
#include "ingress/transports/sessions.h"
#include "ingress/transports/table_description.h"
#include "server/script/execute.h"
#include "server/script/recover.h"
#include "tests/support/catch.h"
#include "tests/support/scratch_folder.h"

namespace penstock::server {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* kRunningTotal = R"(
  CREATE TABLE t (n INT, padding STRING);
  CREATE TABLE totals (n INT, total BIGINT) WITH ('connector' = 'filesystem', 'path' = 'new/totals.csv');
  SET 'pipeline.name' = 'total';
  INSERT INTO totals SELECT n, SUM(n) OVER (ORDER BY PROCTIME()) FROM t)";

void WaitUntil(const std::function<bool()>& holds) {
  const Instant deadline = Clock::System().Now() + 60s;
  while (!holds() && Clock::System().Now() < deadline) std::this_thread::sleep_for(1ms);
  REQUIRE(holds());
}

struct Silent final : Listener {
  void OnNotice(const std::string& /*notice*/) override {}
  void OnSchema(const std::vector<ResultColumn>& /*columns*/, bool /*may_stall*/) override {}
  void OnRows(std::string_view /*lines*/) override {}
};

// A daemon but for its sockets, with one producer whose messages are consecutive numbers. Every fifth
// message is delivered in several pieces.
class Machine {
 public:
  Machine(const fs::path& root, unsigned seed)
      : disk(root, seed),
        root_(root),
        store_({root / "data", 3ms, 8 << 10}, disk),
        instance_(LoadSettings(std::nullopt, {"engine.threads=2", "memory.limit=8MiB", "memory.hbm.mode=off",
                                              "memory.dram.bandwidth=1GB/s"}),
                  {.daemon = true, .files = {root, true, &disk}, .store = &store_}) {
    Recover(instance_);
    for (const ingress::FedTablePtr& table : instance_.catalog().FedTables()) sessions_.Restore(*table);
    instance_.local_carrier().Open(sessions_, mailbox_);
  }
  ~Machine() { instance_.Close("the test is over", 0ms); }

  static int RowsThrough(uint64_t message) { return static_cast<int>(3 * message + 400 * (message / 5)); }

  void Run(std::string_view script) {
    SessionState session;
    Silent listener;
    ExecuteScript(script, instance_, session, listener);
  }
  JobPtr job() const { return instance_.FindJob("total"); }

  const protocol::Reply& Greet() {
    Ask({.kind = protocol::RequestKind::kHello});
    return Await([&] { return last_.next_sequence != 0; });
  }
  void Send(uint64_t message) {
    const auto rows = std::make_shared<std::string>();
    for (int n = RowsThrough(message - 1) + 1; n <= RowsThrough(message); ++n)
      *rows += std::to_string(n) + "," + std::string(600, 'x') + "\n";
    Ask({.kind = protocol::RequestKind::kRows, .sequence = message}, {*rows, rows});
  }
  void SendSmall(uint64_t message) {
    const auto row = std::make_shared<std::string>("1," + std::string(2000, 'x') + "\n");
    Ask({.kind = protocol::RequestKind::kRows, .sequence = message}, {*row, row});
  }
  const protocol::Reply& Ping() {
    Ask({.kind = protocol::RequestKind::kPing});
    return Await([] { return true; });
  }
  const protocol::Reply& AwaitAcknowledged(uint64_t message) {
    return Await([&] { return last_.acknowledged >= message; });
  }

  void AwaitOutput(size_t bytes) {
    Await([&] { return Output().size() >= bytes; });
  }

  std::string Output() const {
    std::ostringstream bytes;
    bytes << std::ifstream(root_ / "new" / "totals.csv").rdbuf();
    return bytes.str();
  }
  static std::string OutputThrough(uint64_t message) {
    std::string lines;
    for (int64_t n = 1; n <= RowsThrough(message); ++n)
      lines += std::to_string(n) + "," + std::to_string(n * (n + 1) / 2) + "\n";
    return lines;
  }

  FragileDisk disk;

 private:
  void Ask(protocol::Request request, ingress::Payload payload = {}) {
    request.table = "t";
    request.session = 7;
    request.fingerprint = ingress::Fingerprint(*instance_.catalog().GetFedTable("t"));
    request.payload_bytes = static_cast<uint32_t>(payload.bytes.size());
    sessions_.Receive({&carrier_}, Encode(request), std::move(payload));
  }
  const protocol::Reply& Await(const std::function<bool()>& holds) {
    WaitUntil([&] {
      mailbox_->RunPosted();
      sessions_.Update();
      return holds();
    });
    return last_;
  }

  const fs::path root_;
  const DataFolder store_;
  Instance instance_;
  protocol::Reply last_;
  const ingress::Carrier carrier_{
      .send = [this](const std::string&, const std::string& reply) { last_ = protocol::DecodeReply(reply); }};
  const std::shared_ptr<penstock::Mailbox> mailbox_ = std::make_shared<penstock::Mailbox>();
  ingress::RefusalLog refusals_{nullptr};
  ingress::Sessions sessions_{
      {[this](const std::string& name) { return instance_.catalog().GetFedTable(name); }},
      mailbox_,
      refusals_};
};

TEST_CASE("power cuts, with writes and syncs that fail in between, lose and double no row") {
  const unsigned seed = 8 * Catch::rngSeed() + GENERATE(range(0U, 8U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const ScratchFolder scratch;
  fs::create_directory(scratch.path() / "0");
  uint64_t acknowledged = 0;
  for (int life = 0; life < 5; ++life) {
    CAPTURE(life);
    Machine machine(scratch.path() / std::to_string(life), random());
    if (life == 0) machine.Run(kRunningTotal);
    uint64_t sent = machine.Greet().next_sequence - 1;
    REQUIRE(sent >= acknowledged);
    REQUIRE(machine.AwaitAcknowledged(sent).accepted == static_cast<uint64_t>(Machine::RowsThrough(sent)));
    WaitUntil([&] { return machine.Output().size() >= Machine::OutputThrough(sent).size(); });
    REQUIRE((machine.Output() == Machine::OutputThrough(sent)));

    machine.disk.FailOn(std::array{".log", ".new"}.at(seed % 2));
    machine.disk.failing_writes = machine.disk.failing_syncs = 0.05;
    for (uint64_t left = random() % 9; left != 0; --left) {
      machine.Send(++sent);
      acknowledged = machine.AwaitAcknowledged(sent).acknowledged;
    }
    machine.Send(++sent);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    machine.disk.CutPowerInto(scratch.path() / std::to_string(life + 1));
  }
}

TEST_CASE("power cuts lose and double no row that one job passes to another") {
  const unsigned seed = 4 * Catch::rngSeed() + GENERATE(range(0U, 4U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const ScratchFolder scratch;
  fs::create_directory(scratch.path() / "0");
  for (int life = 0; life < 5; ++life) {
    CAPTURE(life);
    Machine machine(scratch.path() / std::to_string(life), random());
    if (life == 0) {
      machine.Run(R"(
        CREATE TABLE t (n INT, padding STRING);
        CREATE TABLE passed (n INT);
        CREATE TABLE totals (n INT, total BIGINT) WITH ('connector' = 'filesystem', 'path' = 'new/totals.csv');
        INSERT INTO totals SELECT n, SUM(n) OVER (ORDER BY PROCTIME()) FROM passed;
        INSERT INTO passed SELECT n FROM t)");
    }
    uint64_t sent = machine.Greet().next_sequence - 1;
    machine.AwaitOutput(Machine::OutputThrough(sent).size());
    REQUIRE((machine.Output() == Machine::OutputThrough(sent)));

    machine.disk.FailOn(".new");
    machine.disk.failing_writes = 0.05;
    for (uint64_t left = 1 + random() % 9; left != 0; --left) {
      machine.Send(++sent);
      machine.AwaitAcknowledged(sent);
    }
    machine.AwaitOutput(Machine::OutputThrough(sent - random() % 2).size());
    machine.disk.CutPowerInto(scratch.path() / std::to_string(life + 1));
  }
}

TEST_CASE("a message that a power cut splits is taken whole, and once") {
  const ScratchFolder scratch;
  fs::create_directory(scratch.path() / "before");
  {
    Machine machine(scratch.path() / "before", 1);
    machine.Run(kRunningTotal);
    machine.Greet();
    for (uint64_t message = 1; message <= 4; ++message) machine.Send(message);
    machine.AwaitAcknowledged(4);
    // The sink holds up the first pieces, and so the later ones.
    machine.disk.FailOn("totals.csv");
    machine.disk.write_error = ENOSPC;
    machine.disk.failing_writes = 1;
    machine.Send(5);
    WaitUntil([&] { return machine.disk.trouble().has_value(); });
    machine.disk.CutPowerInto(scratch.path() / "after");
  }
  Machine machine(scratch.path() / "after", 1);
  CHECK(machine.Greet().next_sequence == 6);
  machine.Send(5);
  CHECK(machine.AwaitAcknowledged(5).accepted == static_cast<uint64_t>(Machine::RowsThrough(5)));
  CHECK((machine.Output() == Machine::OutputThrough(5)));
}

TEST_CASE("while a log or a sink cannot be written, nothing is acknowledged, and then work goes on") {
  const auto [ending, fails_sync] =
      GENERATE(table<std::string, bool>({{".log", false}, {".log", true}, {".csv", false}}));
  CAPTURE(ending, fails_sync);
  const ScratchFolder scratch;
  fs::create_directory(scratch.path() / "before");
  Machine machine(scratch.path() / "before", 1);
  machine.Run(kRunningTotal);
  machine.Greet();
  machine.disk.FailOn(ending);
  machine.disk.write_error = ENOSPC;
  (fails_sync ? machine.disk.failing_syncs : machine.disk.failing_writes) = 1;
  machine.Send(1);
  WaitUntil([&] { return machine.disk.failures >= 3; });
  CHECK(machine.Ping().acknowledged == 0);
  CHECK_THAT(machine.Ping().text,
             Catch::Contains(ending) && Catch::Contains(fails_sync ? "Input/output error" : "No space left"));
  CHECK(machine.Output().empty());

  machine.disk.failing_syncs = machine.disk.failing_writes = 0;
  machine.AwaitAcknowledged(1);
  CHECK(machine.Output() == Machine::OutputThrough(1));
  WaitUntil([&] { return !machine.disk.trouble(); });

  machine.disk.CutPowerInto(scratch.path() / "after");
  Machine restarted(scratch.path() / "after", 1);
  CHECK(restarted.Greet().next_sequence == 2);
}

TEST_CASE("a group that the disk has no room for is written in parts") {
  const ScratchFolder scratch;
  Machine machine(scratch.path(), 1);
  machine.Run(kRunningTotal);
  machine.Greet();
  machine.disk.capacity_bytes = 0;
  constexpr uint64_t kMessages = 40;
  for (uint64_t message = 1; message <= kMessages; ++message) machine.SendSmall(message);
  WaitUntil([&] { return machine.disk.trouble().has_value(); });
  machine.disk.capacity_bytes = (256 + 48) << 10;  // The least headroom, and room for half of them.
  CHECK(machine.AwaitAcknowledged(kMessages).accepted == kMessages);
}

TEST_CASE("a job that is stopped while its sink's disk is full leaves no part of a row") {
  const ScratchFolder scratch;
  Machine machine(scratch.path(), 1);
  machine.Run(kRunningTotal);
  machine.Greet();
  machine.Send(1);
  machine.AwaitAcknowledged(1);
  machine.disk.FailOn(".csv");
  machine.disk.write_error = ENOSPC;
  machine.disk.tears = true;
  machine.disk.failing_writes = 1;
  machine.Send(2);
  WaitUntil([&] { return machine.disk.trouble().has_value(); });
  machine.job()->Stop(engine::StopMode::kCancel);
  CHECK(machine.Output() == Machine::OutputThrough(1));
}

TEST_CASE("a job whose sink's disk fails keeps its rows for the next start") {
  const bool fails_sync = GENERATE(false, true);
  const ScratchFolder scratch;
  {
    Machine machine(scratch.path(), 1);
    machine.Run(kRunningTotal);
    machine.Greet();
    machine.disk.FailOn(".csv");
    (fails_sync ? machine.disk.failing_syncs : machine.disk.failing_writes) = 1;
    machine.Send(1);
    WaitUntil([&] { return !machine.job()->running(); });
    CHECK_THAT(machine.job()->Status()->error.value().what(),
               Catch::Contains("Input/output error") && Catch::Contains("next start"));
    machine.Send(2);
    CHECK(machine.AwaitAcknowledged(2).unread == 0);
    CHECK_THROWS_WITH(machine.Run("DROP TABLE t"), Catch::Contains("in use by job"));
  }
  const Machine machine(scratch.path(), 1);
  WaitUntil([&] { return machine.Output() == Machine::OutputThrough(2); });
}

TEST_CASE("a statement that cannot be stored has no effect, but a job can still be stopped") {
  const ScratchFolder scratch;
  {
    Machine machine(scratch.path(), 1);
    machine.Run(kRunningTotal);
    machine.disk.FailOn(".new");
    machine.disk.write_error = ENOSPC;
    machine.disk.failing_writes = 1;
    CHECK_THROWS_WITH(machine.Run("CREATE TABLE u (n INT)"), Catch::Contains("No space left"));
    machine.Run("STOP JOB 'total'");
    CHECK_THROWS_WITH(machine.Run("SET 'pipeline.name' = 'total'; INSERT INTO totals SELECT n, n FROM t"),
                      Catch::Contains("No space left"));
    CHECK_FALSE(machine.job()->running());
    std::ofstream(scratch.path() / "new" / "totals.csv") << "1,1\n";
    CHECK_THROWS_WITH(machine.Run("INSERT OVERWRITE totals SELECT n, n FROM t"),
                      Catch::Contains("No space left"));
    CHECK(machine.Output() == "1,1\n");
  }
  Machine machine(scratch.path(), 1);
  CHECK(machine.job() == nullptr);
  CHECK_THROWS_WITH(machine.Run("DESCRIBE u"), Catch::Contains("no table"));
}

}  // namespace
}  // namespace penstock::server
