#include "server/settings/settings.h"

#include <fmt/core.h>
#include <sched.h>
#include <toml++/toml.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "engine/base/value_text.h"
#include "ingress/protocol/rdma_frames.h"
#include "server/results/suggestion.h"

namespace penstock::server {
namespace {

constexpr int64_t kMostThreads = 4096;
// The setting is only an upper bound, so a larger value may be taken for this one.
constexpr int64_t kMostBundleRows = int64_t{1} << 24;
// Below this, one piece of input and its rows may not fit.
constexpr size_t kLeastMemoryBytes = size_t{4} << 20;

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1))
    parts.push_back(text.substr(0, end));
  parts.push_back(text);
  return parts;
}

[[noreturn]] void RefuseValue(Options& options, std::string_view key, std::string_view expected) {
  options.Refuse(key, fmt::format("'{}' must be {}, not {}", key, expected, Quoted(*options.String(key))));
}

std::vector<int> ReadCpus(Options& options, std::string_view key) {
  const std::string text = options.String(key).value_or("all");
  if (text == "all") return {};
  std::set<int> cpus;
  for (const std::string_view range : Split(text, ',')) {
    const std::vector<std::string_view> ends = Split(range, '-');
    const std::optional<int64_t> first = ParseInteger(ends.front());
    const std::optional<int64_t> last = ParseInteger(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= CPU_SETSIZE)
      RefuseValue(options, key, "all, or a list of CPUs such as 0-3,8");
    for (int64_t cpu = *first; cpu <= *last; ++cpu) cpus.insert(static_cast<int>(cpu));
  }
  return {cpus.begin(), cpus.end()};
}

std::optional<memory::Knob> ReadKnob(Options& options, std::string_view key) {
  const std::string text = options.String(key).value_or("auto");
  if (text == "auto") return std::nullopt;
  const std::vector<std::string_view> parts = Split(text, ',');
  const auto is_chance = [](std::optional<double> value) { return value && *value >= 0 && *value <= 1; };
  const std::optional<double> low = ParseDouble(parts.front());
  const std::optional<double> high = ParseDouble(parts.back());
  if (parts.size() != 2 || !is_chance(low) || !is_chance(high))
    RefuseValue(options, key, "auto, or LOW,HIGH with each from 0 to 1");
  return memory::Knob{*low, *high};
}

std::optional<double> ReadBandwidth(Options& options, std::string_view key) {
  const std::optional<std::string> text = options.String(key);
  if (!text) return std::nullopt;
  const std::optional<uint64_t> bytes =
      ParseSize(std::string_view(*text).substr(0, text->size() - (text->ends_with("/s") ? 2 : 0)));
  if (bytes.value_or(0) == 0) RefuseValue(options, key, "a rate such as 80GB/s");
  return static_cast<double>(*bytes);
}

std::optional<size_t> ReadSize(Options& options, std::string_view key, size_t least) {
  const std::optional<uint64_t> bytes = options.Size(key);
  if (bytes.value_or(least) < least) RefuseValue(options, key, fmt::format("at least {}MiB", least >> 20));
  return bytes;
}

std::string ReadText(Options& options, std::string_view key, const std::string& otherwise) {
  std::string text = options.String(key).value_or(otherwise);
  if (text.empty()) options.Refuse(key, fmt::format("'{}' must not be empty", key));
  return text;
}

Address ParseAddress(const Options& options, std::string_view key, const std::string& text) {
  try {
    return Address::Parse(text);
  } catch (const Error& error) {
    options.Refuse(key, error.what(), error.hint());
  }
}

engine::EngineConfig ReadEngine(Options& options) {
  engine::EngineConfig config;
  config.threads = options.Integer("engine.threads", 1, kMostThreads);
  if (const auto rows = options.Integer("engine.bundle_rows", 1, std::numeric_limits<int64_t>::max()))
    config.bundle_rows = std::min(*rows, kMostBundleRows);
  if (options.Choice("engine.grouping", {"auto", "sort"}) == 1) config.grouping = engine::Grouping::kSort;
  const size_t simd = options.Choice("engine.simd", {"auto", "scalar", "avx2", "avx512"}).value_or(0);
  if (simd != 0) config.simd = static_cast<engine::Simd>(simd - 1);
  config.target_delay = options.Duration("engine.target_delay").value_or(config.target_delay);
  if (config.target_delay.count() == 0) RefuseValue(options, "engine.target_delay", "more than 0");
  return config;
}

memory::PoolConfig ReadMemory(Options& options) {
  memory::PoolConfig config;
  config.limit_bytes = ReadSize(options, "memory.limit", kLeastMemoryBytes);
  if (const auto mode = options.Choice("memory.hbm.mode", {"auto", "require", "emulate", "off"}))
    config.hbm_mode = static_cast<memory::HbmMode>(*mode);
  config.hbm_capacity_bytes = ReadSize(options, "memory.hbm.capacity", memory::kHugePageBytes);
  return config;
}

memory::GovernorConfig ReadGovernor(Options& options) {
  memory::GovernorConfig config;
  config.dram_limit_bytes_per_second = ReadBandwidth(options, "memory.dram.bandwidth");
  config.pinned_knob = ReadKnob(options, "memory.knob");
  if (const std::string trace = ReadText(options, "memory.trace", "none"); trace != "none")
    config.trace = trace;
  return config;
}

ingress::RdmaConfig ReadRdma(Options& options) {
  using namespace std::chrono_literals;
  ingress::RdmaConfig config;
  if (const std::string text = ReadText(options, "endpoints.rdma", "off"); text != "off")
    config.address = ParseAddress(options, "endpoints.rdma", text);
  config.slot_bytes = options.Size("rdma.slot").value_or(config.slot_bytes);
  if (config.slot_bytes < protocol::kMinSlotBytes || config.slot_bytes > protocol::kMaxSlotBytes)
    RefuseValue(options, "rdma.slot", "from 4KiB to 8MiB");
  config.pool_bytes = options.Size("rdma.pool");
  if (config.pool_bytes && *config.pool_bytes / config.slot_bytes < ingress::RdmaConfig::kLeastSlots)
    RefuseValue(options, "rdma.pool",
                fmt::format("at least {} times rdma.slot", ingress::RdmaConfig::kLeastSlots));
  config.timeout = options.Duration("rdma.timeout").value_or(config.timeout);
  if (config.timeout < 100ms || config.timeout > 1h) RefuseValue(options, "rdma.timeout", "from 100ms to 1h");
  return config;
}

StoreConfig ReadStore(Options& options, StoreConfig config) {
  using namespace std::chrono_literals;
  constexpr uint64_t kLeastSegmentBytes = uint64_t{4} << 10;
  config.folder = ReadText(options, "data.dir", config.folder);
  config.checkpoint_interval =
      options.Duration("data.checkpoint_interval").value_or(config.checkpoint_interval);
  if (config.checkpoint_interval < 1ms || config.checkpoint_interval > 24h)
    RefuseValue(options, "data.checkpoint_interval", "from 1ms to 24h");
  config.segment_bytes = options.Size("data.segment_size").value_or(config.segment_bytes);
  if (config.segment_bytes < kLeastSegmentBytes) RefuseValue(options, "data.segment_size", "at least 4KiB");
  return config;
}

Settings Read(Options& options) {
  Settings settings;
  settings.engine = ReadEngine(options);
  settings.memory = ReadMemory(options);
  settings.memory.cpus = ReadCpus(options, "engine.cpus");
  settings.places_work = options.Choice("engine.placement", {"auto", "off"}) != 1;
  settings.governor = ReadGovernor(options);
  settings.store = ReadStore(options, settings.store);
  settings.files_root = ReadText(options, "files.root", settings.store.folder / "files");
  if (const auto text = options.String("endpoints.http"))
    settings.http = ParseAddress(options, "endpoints.http", *text);
  settings.zmq = ReadText(options, "endpoints.zmq", settings.zmq);
  settings.zmq_pull = ReadText(options, "endpoints.zmq_pull", settings.zmq_pull);
  settings.rdma = ReadRdma(options);
  settings.access = ReadAccess(options);
  settings.rdma.token = settings.access.token;

  if (const Option* unknown = options.FirstUnknown()) {
    throw Error("there is no setting " + Quoted(unknown->key),
                Suggestion(unknown->key, options.known_keys(), "conf/penstock.toml lists them all"),
                unknown->key_position);
  }
  return settings;
}

// As --set would spell it. An array is a list with commas.
std::string TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  const toml::array* array = node.as_array();
  if (array == nullptr) throw Error("no setting takes this kind of value", {}, {node.source().begin.line});
  std::string list;
  for (const toml::node& element : *array) list += (list.empty() ? "" : ",") + TextOf(element);
  return list;
}

void Flatten(const toml::table& table, const std::string& prefix, std::vector<Option>& options) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (const toml::table* nested = node.as_table()) {
      Flatten(*nested, name + ".", options);
    } else {
      const Position position = {node.source().begin.line};
      options.push_back({name, TextOf(node), position, position});
    }
  }
}

std::vector<Option> ReadFile(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored))
    throw Error("there is no configuration file " + Quoted(file.string()));
  std::vector<Option> options;
  try {
    Flatten(toml::parse_file(file.string()), "", options);
  } catch (const toml::parse_error& error) {
    throw Error(std::string(error.description()), {}, {std::max<uint32_t>(error.source().begin.line, 1)});
  }
  return options;
}

}  // namespace

Settings LoadSettings(const std::optional<std::filesystem::path>& file,
                      const std::vector<std::string>& assignments) {
  try {
    std::vector<Option> given = file ? ReadFile(*file) : std::vector<Option>();
    for (const std::string& assignment : assignments) {
      const size_t equals = assignment.find('=');
      if (equals == std::string::npos) throw Error("--set takes KEY=VALUE, not " + Quoted(assignment));
      given.push_back({assignment.substr(0, equals), assignment.substr(equals + 1)});
    }
    Options options(std::move(given));
    return Read(options);
  } catch (const Error& error) {
    if (error.position().line == 0) throw;
    throw Error(fmt::format("{}, line {}: {}", file->string(), error.position().line, error.what()),
                error.hint());
  }
}

std::vector<std::string> UnguardedEndpoints(const Settings& settings) {
  const Access& access = settings.access;
  std::vector<std::string> flags;
  if (!settings.http.IsLoopback() && (access.token.empty() || !access.certificate))
    flags.emplace_back("--http");
  if (!ingress::IsLocalZmq(settings.zmq) && access.zmq.secret_key.empty()) flags.emplace_back("--zmq");
  if (!ingress::IsLocalZmq(settings.zmq_pull) && access.zmq.secret_key.empty())
    flags.emplace_back("--zmq-pull");
  if (settings.rdma.address && !settings.rdma.address->IsLoopback() && access.token.empty())
    flags.emplace_back("--rdma");
  return flags;
}

void CheckGuarded(const Settings& settings) {
  const std::vector<std::string> flags = UnguardedEndpoints(settings);
  if (flags.empty() || settings.access.insecure) return;
  const char* needs = flags[0] == "--http"
                          ? "a token and TLS: auth.token_file, http.certificate_file and http.key_file"
                      : flags[0] == "--rdma" ? "a token: auth.token_file"
                                             : "CURVE keys: zmq.key_file and zmq.allowed_keys";
  throw Error(fmt::format("{} is not on loopback, so it needs {}", flags[0], needs),
              "or, on a network that you trust, opt out with --set endpoints.insecure=true");
}

std::vector<std::string> SettingNames() {
  Options none({});
  Read(none);
  return none.known_keys();
}

}  // namespace penstock::server
