#include "server/daemon/notify.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "engine/base/descriptor.h"
#include "server/daemon/log.h"

namespace penstock::server {
namespace {

// Gives 0 or the error's number. A name that starts with @ is in the abstract namespace.
int SendDatagram(std::string_view name, std::string_view message) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (name.size() > sizeof(address.sun_path)) return ENAMETOOLONG;
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';

  const Descriptor sender(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!sender) return errno;
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
  const auto* to = reinterpret_cast<const sockaddr*>(&address);
  return ::sendto(sender.get(), message.data(), message.size(), 0, to, length) < 0 ? errno : 0;
}

}  // namespace

// The protocol is one datagram, so libsystemd is not worth a dependency.
void NotifyReady() {
  const char* name = std::getenv("NOTIFY_SOCKET");  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  if (name == nullptr || *name == '\0') return;
  if (const int code = SendDatagram(name, "READY=1"); code != 0)
    Log(Severity::kWarning, SystemError("cannot report to NOTIFY_SOCKET " + Quoted(name), code).what());
}

}  // namespace penstock::server
