/* Preloaded into adbd, which asks for no authentication and has no option for its address.
 * Its wildcard TCP address becomes 127.0.0.1. Any other that is not local, vsock above all,
 * is refused. */
#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct in6_addr MAPPED_LOOPBACK = {
    .s6_addr = {[10] = 0xff, [11] = 0xff, [12] = 127, [15] = 1}};

int bind(int descriptor, const struct sockaddr *address, socklen_t size) {
    switch (address->sa_family) {
    case AF_UNIX:
        return syscall(SYS_bind, descriptor, address, size);
    case AF_INET6: {
        struct sockaddr_in6 confined = {
            .sin6_family = AF_INET6,
            .sin6_port = ((const struct sockaddr_in6 *)address)->sin6_port,
            .sin6_addr = MAPPED_LOOPBACK};
        return syscall(SYS_bind, descriptor, &confined, sizeof confined);
    }
    default:
        errno = EACCES;
        return -1;
    }
}
