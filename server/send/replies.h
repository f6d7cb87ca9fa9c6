#pragma once

#include <string>
#include <vector>

#include "engine/base/options.h"
#include "engine/base/type.h"
#include "server/http/client.h"

// Reads the JSON that a daemon sends to `send`. Pure functions.
namespace penstock::server {

// Enough of a table to make its Format.
struct TableDescription {
  Schema columns;
  std::vector<Option> format_options;
};

// Throws Error if it is none.
TableDescription ParseDescription(const std::string& text);

// Why a request was refused, whether by the daemon or by a proxy.
Error ErrorOf(const http::Response& response);

}  // namespace penstock::server
