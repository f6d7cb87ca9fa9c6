#pragma once

#include <memory>
#include <string>

#include "ingress/producer/link.h"
#include "server/http/client.h"

namespace penstock::server {

// To a daemon's --http endpoint, which need not be up yet. Each message is a request, for whose reply Send
// waits a few seconds at most. Throws Error if `url` or `access` will not do.
std::unique_ptr<producer::Link> ConnectHttp(const std::string& url, const http::ClientAccess& access);

}  // namespace penstock::server
