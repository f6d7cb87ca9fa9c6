#include <optional>
#include <string>
#include <vector>

#include "server/http/url.h"
#include "server/results/text_table.h"
#include "server/results/wire.h"
#include "server/script/result_queue.h"
#include "server/script/shared_sink.h"
#include "server/settings/settings.h"
#include "server/shell/statement_splitter.h"
#include "tests/support/catch.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

TEST_CASE("settings take their values, and the last one counts") {
  const Settings settings =
      LoadSettings(std::nullopt, {"engine.threads=9", "engine.threads=3", "engine.cpus=4,0-2,1",
                                  "engine.grouping=sort", "engine.simd=avx2", "engine.target_delay=250ms",
                                  "memory.limit=512MiB", "memory.knob=0.25,1", "memory.hbm.mode=emulate",
                                  "memory.dram.bandwidth=80GB/s", "data.dir=d"});
  CHECK(settings.engine.threads == 3U);
  CHECK(settings.memory.cpus == std::vector{0, 1, 2, 4});
  CHECK(settings.engine.grouping == engine::Grouping::kSort);
  CHECK(settings.engine.simd == engine::Simd::kAvx2);
  CHECK(settings.engine.target_delay == 250ms);
  CHECK(settings.memory.limit_bytes == size_t{512} << 20);
  CHECK(settings.governor.pinned_knob->low == 0.25);
  CHECK(settings.memory.hbm_mode == memory::HbmMode::kEmulate);
  CHECK(settings.governor.dram_limit_bytes_per_second == 80e9);
  CHECK(settings.files_root == "d/files");
}

TEST_CASE("a malformed setting is refused by name") {
  for (const std::string assignment :
       {"engine.cpus=3-1", "engine.cpus=-1", "engine.cpus=1,", "engine.cpus=0-99999999999",
        "engine.bundle_rows=0", "engine.target_delay=0", "memory.limit=0", "memory.limit=1KiB",
        "memory.knob=0.5", "memory.knob=NaN,1", "memory.knob=0,2", "memory.dram.bandwidth=fast",
        "files.root="}) {
    CHECK_THROWS_WITH(LoadSettings(std::nullopt, {assignment}),
                      Catch::Contains(assignment.substr(0, assignment.find('='))));
  }
}

TEST_CASE("addresses and targets") {
  CHECK(http::Url::Parse("http://[::1]:7460/").address.ToString() == "[::1]:7460");
  CHECK(http::Url::Parse("localhost").ToString() == "http://localhost:80");
  CHECK(http::Url::Parse("https://localhost").ToString() == "https://localhost:443");
  for (const char* text : {"", ":1", "host", "host:", "host:65536", "::1:80", "a b:1"})
    CHECK_THROWS_AS(Address::Parse(text), Error);

  const std::string awkward = "a/b +%?&=\xff";
  const http::Target target = http::Target::Parse("/" + http::PercentEncode(awkward) + "/a+b?k=a+b%26");
  CHECK(target.segments == Strings{awkward, "a+b"});
  CHECK(target.parameters.at(0).second == "a b&");
}

TEST_CASE("statements end at semicolons outside quotes and comments") {
  StatementSplitter splitter;
  Strings statements;
  for (const char* line :
       {"-- it's; nothing", "SET 'a;' = 'it''s", ";'; SELECT `;` /* ;", "*/ FROM t; -- the end"}) {
    splitter.AddLine(line);
    while (const std::optional<std::string> statement = splitter.Next()) statements.push_back(*statement);
  }
  CHECK(statements == Strings{"SET 'a;' = 'it''s\n;';", " SELECT `;` /* ;\n*/ FROM t;"});
  CHECK_FALSE(splitter.pending());
}

TEST_CASE("a statement set ends at its END") {
  const std::string set = GENERATE(
      as<std::string>(),
      "execute /* ; */ statement\n  set begin INSERT INTO a SELECT CASE WHEN p THEN 1\nEND; -- END;\n End ;",
      "BEGIN STATEMENT SET; INSERT INTO a SELECT '; END;'; INSERT INTO b SELECT 1; END;",
      "EXPLAIN PLAN FOR STATEMENT SET BEGIN INSERT INTO a SELECT 1;END;", "EXECUTE STATEMENT SET BEGIN END;");
  StatementSplitter splitter;
  splitter.AddLine(set + "SELECT statement set;BEGIN STATEMENT SET;");
  CHECK(splitter.Next() == set);
  CHECK(splitter.Next() == "SELECT statement set;");
  CHECK_FALSE(splitter.Next());
  CHECK(splitter.pending());
}

TEST_CASE("a table's column widens and stays wide") {
  TextTable table({{"n", "TINYINT"}, {"text", "VARCHAR(4)"}});
  std::string text = table.heading();
  for (const char* number : {"1", "123456", "2"}) table.AppendRow({{{}, number}, {{}, "\xff"}}, text);
  CHECK(text == "   n  text\n----  ----\n   1  \\xff\n123456  \\xff\n     2  \\xff\n");
}

class Transcript final : public Listener {
 public:
  void OnNotice(const std::string& notice) override { text += notice + "\n"; }
  void OnSchema(const std::vector<ResultColumn>& columns, bool) override {
    for (const auto& [name, type, width] : columns) text.append(name).append(" ").append(type).append("\n");
  }
  void OnRows(std::string_view lines) override { text += lines; }

  std::string text;
};

TEST_CASE("a reply reads the same wherever it is cut") {
  const std::string rows =
      "{\"a\":1.0E10,\"a\":123456789012345678901234567890.10}\n{\"a\":null,\"a\":\"}\"}\n";
  const std::string reply = wire::SchemaLine({{"a\"\n", "DOUBLE"}}) + wire::HeartbeatLine("waiting") +
                            wire::RowLines(rows) + wire::NoticeLine("\x01\\") + wire::EndLine(1, {"job"});
  for (size_t cut = 0; cut <= reply.size(); ++cut) {
    Transcript transcript;
    wire::Reader reader(transcript);
    reader.Read(reply.substr(0, cut));
    reader.Read(reply.substr(cut));
    REQUIRE(transcript.text == "a\"\n DOUBLE\n" + rows + "\x01\\\n");
    REQUIRE(reader.ended());
  }
  Transcript transcript;
  CHECK_THROWS_WITH(wire::Reader(transcript).Read(wire::ErrorLine(Error("why"))), "why");
  CHECK_THROWS_AS(wire::Reader(transcript).Read("<html>\n"), Error);
}

TEST_CASE("a result queue finishes writes in order, as they are taken or once it is cancelled") {
  const auto queue = std::make_shared<ResultQueue>();
  const std::unique_ptr<engine::Sink> sink = queue->MakeSink(nullptr);
  std::string finished;
  const auto note = [&](char name) {
    return [&finished, name](const std::optional<Error>&) { finished += name; };
  };

  CHECK(queue->Take(0ms) == "");
  sink->Write("a", note('a'));
  sink->Write("b", note('b'));
  sink->Close(note('.'));
  CHECK(finished.empty());
  CHECK(queue->Take(0ms) == "a");
  CHECK(finished == "a");
  if (GENERATE(false, true)) {
    sink->Cancel();
    CHECK(finished == "ab.");
  }
  CHECK(queue->Take(0ms) == "b");
  CHECK(finished == "ab.");
  CHECK_FALSE(queue->Take(0ms));
}

TEST_CASE("a shared sink closes with its last job, and fails the others if one cancels it") {
  const auto queue = std::make_shared<ResultQueue>();
  Counter serial_nanoseconds;
  const auto sinks = ShareSink(queue->MakeSink(nullptr), 2, serial_nanoseconds);
  std::string finished;
  const auto note = [&](const char* name) {
    return [&finished, name](const std::optional<Error>& error) {
      finished.append(name).append(error ? "!" : "");
    };
  };

  sinks[0]->Write("a", note("a"));
  sinks[1]->Write("b", note("b"));
  sinks[0]->Close(note("0"));
  CHECK(finished.empty());
  SECTION("to the end") {
    CHECK(queue->Take(0ms) == "a");
    CHECK(finished == "a0");
    sinks[0]->Cancel();  // Too late to matter.
    CHECK(queue->Take(0ms) == "b");
    CHECK(queue->Take(0ms) == "");
    sinks[1]->Close(note("1"));
    CHECK(finished == "a0b1");
    CHECK_FALSE(queue->Take(0ms));
  }
  SECTION("cancelled") {
    sinks[0]->Cancel();
    CHECK(finished == "a0b!");
    sinks[1]->Close(note("1"));
  }
}

}  // namespace
}  // namespace penstock::server
