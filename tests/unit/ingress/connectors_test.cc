#include <fcntl.h>
#include <sys/stat.h>

#include <condition_variable>
#include <fstream>
#include <future>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "engine/base/descriptor.h"
#include "engine/base/value_text.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/progress.h"
#include "ingress/connectors/connector.h"
#include "ingress/connectors/filesystem/file_ends.h"
#include "rows.h"
#include "tests/support/scratch_folder.h"

namespace penstock::ingress::testing {
namespace {

namespace fs = std::filesystem;
using Settings = std::vector<Option>;

constexpr std::chrono::seconds kPatience{60};
const Schema kNotes = {{"id", Type::kBigInt}, {"note", Type::kString}};

// Stands in for a job. While it stalls it keeps the leases, as a job with a slow sink does.
class Collector final : public engine::FeedSubscriber {
 public:
  void OnSubscribed(const engine::FeedPosition& /*position*/) override {}
  void OnUnsubscribed() override {}
  void OnPublished(engine::PublicationPtr turn) override {
    const std::lock_guard lock(mutex_);
    for (const auto& [rows, progress] : turn->parts) {
      AppendRows(rows->bundle, rows_);
      while (lines_.size() < rows_.size()) lines_.push_back(rows->LineOf(lines_.size() - rows->rows_before));
    }
    if (stalled_) leases_.push_back(turn->lease);
    if (turn->failure) error_ = turn->failure->what();
    ended_ = turn->failure || turn->after.progress.watermark == kEndOfTime;
    changed_.notify_all();
  }
  void OnFailed(Error error) override {
    const std::lock_guard lock(mutex_);
    error_ = error.what();
    ended_ = true;
    changed_.notify_all();
  }

  void Stall(bool stalled) {
    std::vector<std::shared_ptr<const void>> released;
    const std::lock_guard lock(mutex_);
    stalled_ = stalled;
    released.swap(leases_);
  }
  // Once the input has ended, or has given at least `count`.
  Strings Rows(size_t count = SIZE_MAX) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, kPatience, [&] { return ended_ || rows_.size() >= count; }));
    return rows_;
  }
  std::vector<uint64_t> Lines() {
    Rows();
    return lines_;
  }
  std::string Failure() {
    Rows();
    return error_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Strings rows_;
  std::vector<uint64_t> lines_;
  std::string error_;
  bool ended_ = false;
  bool stalled_ = false;
  std::vector<std::shared_ptr<const void>> leases_;
};

template <typename Condition>
void WaitUntil(const Condition& condition) {
  const Instant deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  REQUIRE(condition());
}

// Calls Sink::Write or Sink::Close, and gives the error's message or the empty string.
template <typename Call>
std::future<std::string> Ask(const Call& call) {
  std::promise<std::string> promise;
  std::future<std::string> future = promise.get_future();
  call([promise = std::move(promise)](const std::optional<Error>& error) mutable {
    promise.set_value(error ? error->what() : "");
  });
  return future;
}
std::future<std::string> Write(engine::Sink& sink, const std::string& bytes) {
  return Ask([&](engine::Sink::Done done) { sink.Write(bytes, std::move(done)); });
}
std::future<std::string> Close(engine::Sink& sink) {
  return Ask([&](engine::Sink::Done done) { sink.Close(std::move(done)); });
}

std::string ReadToEnd(const Descriptor& file) {
  std::string bytes;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
    bytes.append(buffer.data(), static_cast<size_t>(count));
  }
  return bytes;
}

std::pair<Descriptor, Descriptor> Pipe() {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

class Fixture {
 protected:
  Fixture() { fs::create_directory(root); }
  ~Fixture() { source.reset(); }

  ConnectorPtr Table(Settings settings, const Schema& schema = kNotes) const {
    Options options(std::move(settings));
    ConnectorPtr connector = MakeConnector(schema, false, options, {root, true});
    if (const Option* unknown = options.FirstUnknown()) throw Error("unknown option " + unknown->key);
    return connector;
  }
  ConnectorPtr File(const std::string& path, Settings settings = {}, const Schema& schema = kNotes) const {
    settings.insert(settings.end(), {{"connector", "filesystem"}, {"path", path}});
    return Table(settings, schema);
  }

  void Put(const std::string& path, const std::string& bytes) const { std::ofstream(root / path) << bytes; }
  std::string Get(const std::string& path) const {
    return ReadToEnd(Descriptor(::open((root / path).c_str(), O_RDONLY)));
  }

  Collector& Read(const ConnectorPtr& table, bool stalled = false) {
    return Read(table->MakeSource({}), table->feed_config(), stalled);
  }
  Collector& Read(std::unique_ptr<engine::Source> made, engine::FeedConfig config, bool stalled = false) {
    config.counters = counters;
    const std::shared_ptr<engine::Feed> feed = engine::Feed::Create(engine, config);
    collector = std::make_shared<Collector>();
    collector->Stall(stalled);
    feed->Subscribe(collector);
    source = std::move(made);
    source->Start(feed);
    return *collector;
  }

  static void Insert(const ConnectorPtr& table, bool overwrite, const Strings& writes) {
    table->CheckSink(overwrite);
    const std::unique_ptr<engine::Sink> sink = table->MakeSink({overwrite});
    for (const std::string& bytes : writes) CHECK(Write(*sink, bytes).get().empty());
    CHECK(Close(*sink).get().empty());
  }

  const ScratchFolder folder;
  const fs::path scratch = folder.path();
  const fs::path root = scratch / "root";
  memory::Pool pool{{.limit_bytes = size_t{128} << 20, .hbm_mode = memory::HbmMode::kOff}};
  engine::Engine engine{{.threads = 2, .bundle_rows = 1000}, pool};
  std::shared_ptr<TableCounters> counters = std::make_shared<TableCounters>();
  std::shared_ptr<Collector> collector;
  std::unique_ptr<engine::Source> source;
};

TEST_CASE_METHOD(Fixture, "a table with no connector is fed by producers") {
  const ConnectorPtr table = Table({});
  CHECK(table->producer_format() != nullptr);
  CHECK(table->feed_config().errors == engine::ErrorPolicy::kSkip);
  CHECK(table->feed_config().idle_timeout == std::chrono::seconds(30));
  CHECK_HAS(ErrorOf([&] { table->CheckSink(false); }), "only the jobs of a daemon");
  const engine::FeedConfig config =
      Table({{"errors", "fail"}, {"producers.expected", "3"}, {"scan.watermark.idle-timeout", "0"}})
          ->feed_config();
  CHECK(config.errors == engine::ErrorPolicy::kFail);
  CHECK(config.expected_producers == 3);
  CHECK(config.idle_timeout.count() == 0);
}

TEST_CASE_METHOD(Fixture, "what cannot work is refused by name") {
  CHECK_HAS(ErrorOf([&] { Table({{"connector", "penstock"}}); }), "needs a 'url'");
  CHECK_HAS(ErrorOf([&] { Table({{"connector", "file"}}); }), "there is no connector \"file\"");
  CHECK_HAS(ErrorOf([&] { Table({{"connector", "filesystem"}}); }), "needs a 'path'");
  CHECK_HAS(ErrorOf([&] { Table({{"connector", "blackhole"}})->CheckSource(); }), "only be written");
  CHECK_HAS(ErrorOf([&] { Table({{"connector", "datagen"}})->CheckSink(false); }), "only be read");
  CHECK_HAS(ErrorOf([&] { File("s3://bucket/a"); }), "not a local one");
  CHECK_HAS(ErrorOf([&] { File("a", {{"auto-compaction", "true"}}); }), "'auto-compaction'");
  CHECK_HAS(ErrorOf([&] { File("a", {{"errors", "fail"}, {"csv.ignore-parse-errors", "true"}}); }),
            "contradicts");
  CHECK_HAS(ErrorOf([&] { File("absent")->CheckSource(); }), "cannot open \"absent\": No such file");
  CHECK_HAS(ErrorOf([&] { File("absent/")->CheckSource(); }), "cannot open \"absent/\": No such file");
  Put("plain", "");
  CHECK_HAS(ErrorOf([&] { File("plain/out.csv")->CheckSink(false); }), "Not a directory");
}

TEST_CASE_METHOD(Fixture, "no path leaves a confined root") {
  fs::create_symlink(scratch, root / "up");
  fs::create_symlink(scratch / "not-yet", root / "dangling");
  for (const std::string& path :
       Strings{"../a", "new/../../a", scratch / "a", "file://" + (scratch / "a").string(),
               root.string() + "2/a", "up/a", "dangling"}) {
    CHECK_HAS(ErrorOf([&] { File(path); }), "leads outside files.root");
  }
  CHECK(File("file://" + (root / "up/root/a").string())->path() == fs::canonical(root) / "a");

  const ConnectorPtr table = File("later/a");
  fs::create_symlink(scratch, root / "later");
  CHECK_HAS(ErrorOf([&] { table->MakeSink({true}); }), "leads outside");
  CHECK_HAS(ErrorOf([&] { table->MakeSource({}); }), "leads outside");
  CHECK_FALSE(fs::exists(scratch / "a"));
}

TEST_CASE_METHOD(Fixture, "a file of many pieces arrives in order, under its header") {
  std::string bytes = "note,id\r\n";
  Strings expected;
  for (int id = 0; id < 30'000; ++id) {
    const std::string note = "a,\n" + std::string(id == 100 ? 300'000 : id % 7, 'x');
    bytes.append("\"").append(note).append("\",").append(std::to_string(id)).append("\r\n");
    expected.push_back(std::to_string(id).append("|").append(note));
  }
  Put("notes.csv", bytes + "bad,row");

  SECTION("up to a bad row, by default") {
    CHECK_HAS(Read(File("./notes.csv")).Failure(), "./notes.csv, line 60002, column \"id\"");
  }
  SECTION("past it, if asked") {
    CHECK(Read(File("notes.csv", {{"csv.ignore-parse-errors", "true"}})).Failure().empty());
    CHECK(counters->rejected.count() == 1);
  }
  CHECK((collector->Rows() == expected));
}

// Sees how much the source's thread scans, and can make one piece find no memory.
class WatchedFormat final : public Format {
 public:
  explicit WatchedFormat(Settings settings, const Schema& schema = kNotes) {
    Options options(std::move(settings));
    format_ = MakeFormat(schema, options);
  }

  const engine::LayoutPtr& layout() const override { return format_->layout(); }
  size_t WholeRows(std::string_view bytes, std::optional<std::string_view> header) const override {
    if (std::this_thread::get_id() == source_thread_.load()) scanned_in_sequence += bytes.size();
    return format_->WholeRows(bytes, header);
  }
  Wrapping wrapping() const override { return format_->wrapping(); }
  std::optional<size_t> FixedRowBytes() const override { return format_->FixedRowBytes(); }
  std::optional<FileHeader> Header(std::string_view bytes) const override {
    source_thread_ = std::this_thread::get_id();
    return format_->Header(bytes);
  }
  uint64_t CountLines(std::string_view bytes) const override { return format_->CountLines(bytes); }
  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> header) const override {
    return format_->CountRows(bytes, header);
  }
  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override {
    if (++pieces_ == piece_without_memory) throw memory::OutOfMemory("no memory for this piece");
    return format_->Decode(payload, header, pool);
  }
  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    format_->Encode(columns, rows, out);
  }
  std::string Preamble() const override { return format_->Preamble(); }

  size_t piece_without_memory = 0;                      // From 1.
  mutable std::atomic<size_t> scanned_in_sequence = 0;  // Bytes.

 private:
  FormatPtr format_;
  mutable std::atomic<size_t> pieces_ = 0;
  mutable std::atomic<std::thread::id> source_thread_;
};

class PiecesFixture : public Fixture {
 protected:
  struct Result {
    Strings rows;
    std::vector<uint64_t> lines;
    std::string failure;
    uint64_t rejected;
    bool operator==(const Result&) const = default;
  };

  Result ReadInPieces(const FormatPtr& format, size_t piece_bytes, engine::ErrorPolicy errors) {
    counters = std::make_shared<TableCounters>();
    Collector& job = Read(MakeFileSource({"rows", {root, true}}, format, {}, {piece_bytes, piece_bytes}),
                          {.errors = errors});
    // After a failure the source reads on for as long as it is let.
    const std::string failure = job.Failure();
    return {job.Rows(), job.Lines(), failure, failure.empty() ? counters->rejected.count() : 0};
  }
};

std::string NastyFile(bool json, std::mt19937_64& random) {
  const Strings csv_notes = {"\"a\nb\"",     "\"\n7,inner\n8,rows\n\"",
                             "\"x,\"",       "\"\"",
                             "\"\"\"\r\n\"", "a\"b",
                             "a\\\nb",       "\"open",
                             "\"a\"b",       "a,b",
                             "\n",           "\n#,\"c",
                             "\xff",         "\n\xef\xbb\xbf\"1\",\"\n\""};
  const Strings json_notes = {"\"a\\n\"", "[1,\n2]", "null}\n\n{", "\"\xff\"", "\"a\r\""};
  const std::string line_end = Strings{"\n", "\r\n", json ? "\n" : "\r"}[random() % 3];
  const size_t one_nasty_in = size_t{1} << random() % 9;
  std::string bytes = json || random() % 2 == 0 ? "" : "ID,note" + line_end;
  for (int id = 0; id < 400; ++id) {
    std::string note = "\"" + std::string(random() % 100 == 0 ? random() % 2000 : random() % 9, 'x') + "\"";
    const Strings& nasty = json ? json_notes : csv_notes;
    if (id > 20 && random() % one_nasty_in == 0) note = nasty[random() % nasty.size()];
    bytes.append(json ? "{\"id\":" : "").append(std::to_string(id)).append(json ? ",\"note\":" : ",");
    bytes.append(note).append(json ? "}" : "").append(line_end);
  }
  bytes.resize(bytes.size() - random() % 4);
  return bytes;
}

TEST_CASE_METHOD(PiecesFixture, "a file that workers read in ranges gives what it gives in one piece") {
  const std::vector<Settings> formats = {{},
                                         {{"csv.allow-comments", "true"}},
                                         {{"csv.escape-character", "\\"}},
                                         {{"csv.disable-quote-character", "true"}},
                                         {{"format", "json"}}};
  for (uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const size_t chosen = seed % formats.size();
    Put("rows", NastyFile(chosen + 1 == formats.size(), random));
    const auto format = std::make_shared<WatchedFormat>(formats[chosen]);
    const auto errors = random() % 3 == 0 ? engine::ErrorPolicy::kFail : engine::ErrorPolicy::kSkip;
    const Result whole = ReadInPieces(format, size_t{1} << 20, errors);
    const Result pieces = ReadInPieces(format, size_t{64} << random() % 5, errors);
    REQUIRE(whole.rows.size() > 20);
    REQUIRE(pieces.failure == whole.failure);
    REQUIRE((pieces == whole));
  }
}

TEST_CASE_METHOD(PiecesFixture, "the source's own thread scans little of a regular file") {
  const auto [settings, schema, row] = GENERATE(table<Settings, Schema, std::string>(
      {{{}, kNotes, "1,a\r\n"},
       {{}, kNotes, "1,\"two\nlines\"\n"},
       {{}, kNotes, "1," + std::string(1500, 'x') + "\n"},
       {{{"format", "json"}}, kNotes, "{\"id\": 1}\n"},
       {{{"format", "packed"}}, {{"tag", {TypeId::kChar, 7}}}, "packed!"}}));
  constexpr size_t kPieceBytes = 4096;
  std::string bytes;
  while (bytes.size() < 40 * kPieceBytes) bytes += row;
  Put("rows", bytes);
  const auto format = std::make_shared<WatchedFormat>(settings, schema);
  // A range that finds no memory is read again.
  format->piece_without_memory = GENERATE(0, 20);
  const Result result = ReadInPieces(format, kPieceBytes, engine::ErrorPolicy::kFail);
  CHECK(result.failure.empty());
  CHECK(result.rows.size() == bytes.size() / row.size());
  CHECK(format->scanned_in_sequence <= 3 * kPieceBytes);
}

TEST_CASE_METHOD(Fixture, "a file that changes length while it is read ends where it then ends") {
  constexpr size_t kRows = 8000, kRowBytes = 1000;
  const std::string row = "1," + std::string(kRowBytes - 3, 'x') + "\n";
  std::string bytes;
  while (bytes.size() < kRows * kRowBytes) bytes += row;
  Put("big.csv", bytes);
  Collector& job = Read(File("big.csv"), true);
  WaitUntil([&] { return counters->backpressure_nanoseconds.value() > 200'000'000; });
  size_t whole_rows = kRows;
  SECTION("longer") { std::ofstream(root / "big.csv", std::ios::app) << "1,x"; }
  SECTION("shorter") {
    whole_rows = kRows / 2;
    fs::resize_file(root / "big.csv", whole_rows * kRowBytes + 3);
  }
  job.Stall(false);
  CHECK(job.Failure().empty());
  CHECK(job.Rows().size() == whole_rows + 1);
  CHECK(job.Rows().back() == "1|x");
}

TEST_CASE_METHOD(Fixture, "a source can be stopped while workers read its file") {
  std::string bytes;
  while (bytes.size() < 4 * engine.in_flight_bytes()) bytes.append("1,").append(997, 'x').append("\n");
  Put("big.csv", bytes);
  Collector& job = Read(File("big.csv"), true);
  job.Rows(100);
  source.reset();
  job.Stall(false);
  // The feed lets go of its subscriber when it ends, after the last range.
  WaitUntil([&] { return collector.use_count() == 1; });
  CHECK(job.Rows(1).size() * 1000 <= engine.in_flight_bytes());
  WaitUntil([&] { return pool.Stats().dram_used_bytes == 0; });
}

TEST_CASE_METHOD(Fixture, "a row's length is bounded") {
  Put("open.csv", "1,a\n2,\"" + std::string(kMostRowBytes, '\n'));
  CHECK_HAS(Read(File("open.csv")).Failure(), "open.csv: the row at byte 4 is longer than 16 MiB");
}

TEST_CASE_METHOD(Fixture, "a truncated packed file keeps its whole rows") {
  Put("rows.bin", "\x01\x01\x02\x02\x03");
  const ConnectorPtr table = File("rows.bin", {{"format", "packed"}}, {{"n", {TypeId::kSmallInt}}});
  CHECK_HAS(Read(table).Failure(), "line 3: the last row has only 1 of its 2 bytes");
  CHECK(collector->Rows() == Strings{"257", "514"});
}

TEST_CASE_METHOD(Fixture, "a FIFO is read as it is written") {
  REQUIRE(::mkfifo((root / "fifo").c_str(), 0600) == 0);
  Collector& job = Read(File("fifo"));
  SECTION("until its writer leaves") {
    std::ofstream writer(root / "fifo");
    writer << "\n" << std::flush << "note,id\na,1\nb," << std::flush;
    CHECK(job.Rows(1) == Strings{"1|a"});
    writer << "2";
    writer.close();
    CHECK(job.Rows() == Strings{"1|a", "2|b"});
  }
  SECTION("or the source is stopped") {
    source->Stop();
    source.reset();
    CHECK(job.Rows(0).empty());
  }
}

TEST_CASE_METHOD(Fixture, "a source waits for a slow job, and counts the wait") {
  constexpr size_t kRows = 8000;
  std::string bytes;
  for (size_t row = 0; row < kRows; ++row) bytes.append("1,").append(997, 'x').append("\n");
  Put("big.csv", bytes);
  Collector& job = Read(File("big.csv"), true);
  WaitUntil([&] { return counters->backpressure_nanoseconds.value() > 200'000'000; });
  CHECK(job.Rows(1).size() * 1000 <= engine.in_flight_bytes());
  job.Stall(false);
  CHECK(job.Rows().size() == kRows);
}

TEST_CASE_METHOD(Fixture, "a file sink appends or overwrites, with a header only at the start") {
  const ConnectorPtr table = File("a/b/out.csv", {{"csv.header", "true"}});
  Insert(table, false, {"1,a\n"});
  Insert(table, false, {"2,b\n", "3,c\n"});
  CHECK(Get("a/b/out.csv") == "id,note\n1,a\n2,b\n3,c\n");
  Insert(table, true, {});
  CHECK(Get("a/b/out.csv") == "id,note\n");

  Put("a/b/out.csv", "1,a");
  Insert(table, false, {"2,b\n"});
  CHECK(Get("a/b/out.csv") == "1,a\n2,b\n");
  Put("a/b/out.csv", "note,id\n");
  CHECK_HAS(ErrorOf([&] { table->MakeSink({}); }), "cannot append");
  Put("a/b/out.csv", "x,y\n");
  CHECK_HAS(ErrorOf([&] { File("a/b/out.csv", {{"csv.header", "true"}})->MakeSink({}); }), "cannot append");
}

TEST_CASE_METHOD(Fixture, "a folder gets part files") {
  const ConnectorPtr table = File("out/", {{"csv.header", "true"}, {"sink.rolling-policy.file-size", "8"}});
  Insert(table, false, {"1,a\n", "2,b\n", "3,c\n"});
  Insert(table, false, {"4,d\n"});
  CHECK(Get("out/part-00000") == "id,note\n1,a\n2,b\n");
  CHECK(Get("out/part-00001") == "id,note\n3,c\n");
  CHECK(Get("out/part-00002") == "id,note\n4,d\n");
  Put("out/part-list.txt", "mine");
  Insert(table, true, {"5,e\n"});
  CHECK(Get("out/part-00000") == "id,note\n5,e\n");
  CHECK_FALSE(fs::exists(root / "out/part-00001"));
  CHECK(Get("out/part-list.txt") == "mine");
}

TEST_CASE_METHOD(Fixture, "a sink on a pipe fails or cancels rather than hang") {
  auto [reader, writer] = Pipe();
  std::unique_ptr<engine::Sink> sink =
      MakeDescriptorSink(writer.get(), "the pipe", MakeResultFormat(kNotes, ResultStyle::kJson));
  SECTION("with no reader") {
    reader = Descriptor();
    CHECK(Write(*sink, "{}\n").get() == "cannot write to the pipe: Broken pipe");
    CHECK_FALSE(Close(*sink).get().empty());
    return;
  }
  SECTION("that is full") {
    const std::future<std::string> written = Write(*sink, std::string(4 << 20, '\n'));
    WaitUntil([descriptor = writer.get()] {
      pollfd watched{descriptor, POLLOUT, 0};
      return ::poll(&watched, 1, 0) == 0;
    });
    sink->Cancel();
    CHECK(written.wait_for(kPatience) == std::future_status::ready);
  }
  SECTION("that nobody has opened") {
    REQUIRE(::mkfifo((root / "fifo").c_str(), 0600) == 0);
    sink = File("fifo")->MakeSink({});
    sink->Cancel();
  }
  CHECK(Close(*sink).wait_for(kPatience) == std::future_status::ready);
}

TEST_CASE("sinks that share a pipe keep their lines whole") {
  auto [reader, writer] = Pipe();
  std::future<std::string> output = std::async(std::launch::async, ReadToEnd, std::cref(reader));
  std::set<std::string> lines;
  std::vector<std::unique_ptr<engine::Sink>> sinks;
  for (const char letter : {'a', 'b', 'c'}) {
    sinks.push_back(MakeDescriptorSink(writer.get(), "", MakeResultFormat(kNotes, ResultStyle::kJson)));
    const std::string& line = *lines.emplace(100'000, letter).first;
    for (int i = 0; i < 20; ++i) Write(*sinks.back(), line + "\n");
  }
  for (const auto& sink : sinks) Close(*sink).get();
  writer = Descriptor();
  std::istringstream stream(output.get());
  size_t whole = 0;
  for (std::string line; std::getline(stream, line);) whole += lines.count(line);
  CHECK(whole == 60);
}

TEST_CASE_METHOD(Fixture, "print writes rows as Flink does") {
  const Schema schema = {{"s", Type::kString}, {"t", Type::kTimestamp}, {"z", {TypeId::kTimestampLtz, 3}}};
  const engine::BundleRef bundle =
      Table({}, schema)
          ->producer_format()
          ->Decode({"a b,2024-01-01,2024-01-01\n,2024-01-01 00:00:01.12,\n", nullptr}, std::nullopt, pool)
          .bundle;
  std::string lines;
  Table({{"connector", "print"}, {"print-identifier", "id"}}, schema)
      ->MakeSink({})
      ->Encode(Batch(*bundle).columns(), 2, lines);
  CHECK(lines ==
        "id> +I[a b, 2024-01-01T00:00, 2024-01-01T00:00:00Z]\nid> +I[, 2024-01-01T00:00:01.120, null]\n");
}

TEST_CASE_METHOD(Fixture, "datagen ends with its shortest sequence, and keeps to its bounds") {
  const ConnectorPtr table =
      Table({{"connector", "datagen"},
             {"rows-per-second", "100000000"},
             {"number-of-rows", "9000"},
             {"fields.id.kind", "sequence"},
             {"fields.id.start", "-5"},
             {"fields.id.end", "4994"},
             {"fields.n.min", "-1"},
             {"fields.n.max", "1"},
             {"fields.n.null-rate", "0.2"},
             {"fields.m.min", "0.5"},
             {"fields.m.max", "0.6"},
             {"fields.s.length", "14"},
             {"fields.s.var-len", "true"}},
            {{"id", Type::kInt}, {"n", Type::kInt}, {"m", {TypeId::kDecimal, 2, 1}}, {"s", Type::kString}});
  CHECK(table->bounded());
  const Strings rows = Read(table).Rows();
  REQUIRE(rows.size() == 5000);
  std::set<std::string> numbers;
  std::set<size_t> lengths;
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t first = rows[i].find('|'), last = rows[i].rfind('|');
    REQUIRE(ParseInteger(rows[i].substr(0, first)) == static_cast<int64_t>(i) - 5);
    numbers.insert(rows[i].substr(first + 1, last - first - 1));
    lengths.insert(rows[i].size() - last - 1);
  }
  CHECK(numbers == std::set<std::string>{"-1|0.5", "-1|0.6", "0|0.5", "0|0.6", "1|0.5", "1|0.6", "<null>|0.5",
                                         "<null>|0.6"});
  CHECK(lengths.size() == 14);
  CHECK(*lengths.rbegin() == 14);
  CHECK_HAS(
      ErrorOf([&] { Table({{"connector", "datagen"}, {"fields.id.min", "2"}, {"fields.id.max", "1"}}); }),
      "'fields.id.min' must not be greater");
  CHECK_HAS(ErrorOf([&] { Table({{"connector", "datagen"}, {"fields.id.kind", "sequence"}}); }),
            "needs 'fields.id.start'");
}

TEST_CASE_METHOD(Fixture, "datagen keeps its pace") {
  const ConnectorPtr table =
      Table({{"connector", "datagen"}, {"rows-per-second", "100"}}, {{"ts", Type::kTimestamp}});
  CHECK_FALSE(table->bounded());
  const Instant start = std::chrono::steady_clock::now();
  const Strings rows = Read(table).Rows(11);
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(99));
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  CHECK(now - std::chrono::milliseconds(*ParseTimestamp(rows[0])) < kPatience);
}

}  // namespace
}  // namespace penstock::ingress::testing
