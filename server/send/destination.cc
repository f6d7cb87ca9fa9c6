#include "server/send/destination.h"

#include <simdjson.h>

#include <charconv>
#include <optional>
#include <stdexcept>
#include <thread>

#include "server/http/client.h"

namespace penstock::server {
namespace {

using Json = simdjson::dom::element;

std::string StringOf(Json json) { return std::string(json.get_string().value()); }

Type ParseType(std::string_view text) {
  if (const std::optional<Type> type = Type::FromString(text)) return *type;
  throw Error("the table has a column of type " + Quoted(text) + ", which this client does not know");
}

// Gives `read` the document, and turns any surprise in it into an Error.
template <typename Read>
auto ReadJson(const std::string& text, const Read& read) {
  try {
    simdjson::dom::parser parser;
    return read(parser.parse(text).value());
  } catch (const simdjson::simdjson_error&) {
    throw Error("the reply is not what penstockd sends: " + Quoted(text));
  }
}

TableDescription ParseDescription(const std::string& text) {
  return ReadJson(text, [](Json json) {
    TableDescription table;
    const simdjson::dom::array columns = json["columns"];
    for (const Json column : columns) {
      table.columns.push_back(
          {StringOf(column["name"]), ParseType(StringOf(column["type"])), column["nullable"].get_bool()});
    }
    const simdjson::dom::object options = json["options"];
    for (const auto& [key, value] : options)
      table.format_options.push_back({std::string(key), StringOf(value)});
    return table;
  });
}

class AcknowledgedDestination final : public Destination {
 public:
  AcknowledgedDestination(const std::string& url, Producer::Options options)
      : producer_(url, std::move(options)) {}

  TableDescription Describe() override { return ParseDescription(producer_.description()); }
  std::optional<std::string> resumed_at() const override { return producer_.resumed_at(); }
  size_t message_bytes() const override { return producer_.best_message_bytes(); }

  void Send(Producer::Message message) override { producer_.Send(std::move(message)); }
  void Wait(std::chrono::milliseconds duration) override { producer_.Poll(duration); }
  void Drain() override { producer_.Drain(); }

 private:
  Producer producer_;
};

// A request a message, one after the other, which keeps them in order.
class HttpDestination final : public Destination {
 public:
  HttpDestination(const std::string& url, Producer::Options options, const http::ClientAccess& access)
      : url_(url),
        access_(access),
        options_(std::move(options)),
        path_("/v1/tables/" + http::PercentEncode(options_.table)),
        client_(url, access) {}

  TableDescription Describe() override {
    // Unlike rows, this never waits for back-pressure, so silence means that nobody is there.
    return ParseDescription(BodyOf(http::Client(url_, access_, options_.connect_timeout).Get(path_)));
  }
  // Large, since the daemon runs dry at the end of each.
  size_t message_bytes() const override { return size_t{4} << 20; }

  void Send(Producer::Message message) override {
    const std::string target = path_ + "/rows?producer=" + http::PercentEncode(options_.name) +
                               (message.flush ? "&flush=true" : "") +
                               (message.goodbye ? "&goodbye=true" : "") +
                               (message.no_header ? "&no_header=true" : "") +
                               "&lines_before=" + std::to_string(message.lines_before);
    http::Response response = client_.Post(target, message.rows);
    ReadJson(response.body, [&](Json json) {
      // A body that was cut off is refused, with the counts of its start.
      if (response.status == 200 || json["accepted"].is_uint64()) Acknowledge(json);
    });
    BodyOf(std::move(response));
  }
  void Wait(std::chrono::milliseconds duration) override { std::this_thread::sleep_for(duration); }
  void Drain() override {}

 private:
  static std::string BodyOf(http::Response response) {
    if (response.status == 200) return std::move(response.body);
    throw ReadJson(response.body, [](Json json) {
      return Error(StringOf(json["error"]["message"]), OptionalString(json["error"], "hint"));
    });
  }

  static std::string OptionalString(Json object, std::string_view key) {
    std::string_view text;
    return object[key].get(text) == simdjson::SUCCESS ? std::string(text) : std::string();
  }

  void Acknowledge(Json receipt) {
    ++progress_.messages;
    progress_.accepted += receipt["accepted"].get_uint64().value();
    progress_.rejected += receipt["rejected"].get_uint64().value();
    progress_.unread += receipt["unread"].get_uint64().value();
    options_.on_progress(progress_);
    const simdjson::dom::array rejections = receipt["rejections"];
    for (const Json row : rejections) {
      options_.on_rejection({.message = progress_.messages,
                             .line = row["line"].is_uint64() ? row["line"].get_uint64().value() : 0,
                             .column = OptionalString(row, "column"),
                             .cause = OptionalString(row, "cause"),
                             .text = OptionalString(row, "text")});
    }
  }

  const std::string url_;
  const http::ClientAccess access_;
  const Producer::Options options_;
  const std::string path_;
  http::Client client_;
  Producer::Progress progress_;
};

}  // namespace

std::unique_ptr<Destination> MakeDestination(const std::string& url, Producer::Options options,
                                             const http::ClientAccess& access) {
  if (url.starts_with("tcp://") || url.starts_with("rdma://"))
    return std::make_unique<AcknowledgedDestination>(url, std::move(options));
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    throw std::invalid_argument(Quoted(url) + " starts with none of tcp://, rdma:// and http://");
  if (options.resume) throw std::invalid_argument("only tcp:// and rdma:// can --resume");
  try {
    return std::make_unique<HttpDestination>(url, std::move(options), access);
  } catch (const Error& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace penstock::server
