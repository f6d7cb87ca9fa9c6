#pragma once

#include <string_view>

namespace penstock::server {

// The daemon's web page: one HTML document in UTF-8, joined at build time from the files of this folder. It
// holds nothing of any daemon, and asks the HTTP API for all that it shows. The text is a constant.
std::string_view Page();

}  // namespace penstock::server
