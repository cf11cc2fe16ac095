#include "base/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(KA_MAX_MESSAGE_FILES * sizeof(int))];
} control;

bool ka_socket_pair(int type, int sockets[2])
{
    return socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, sockets) == 0;
}

bool ka_message_send(int socket, const void *bytes, size_t count, const int *files, int file_count)
{
    size_t size = (size_t)file_count * sizeof(int);
    control rights = {0};
    struct iovec rest = {(void *)bytes, count};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    if (file_count) {
        rights.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(rights.bytes + CMSG_LEN(0), files, size);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(size);
    }
    while (rest.iov_len) {
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        if (sent > 0) {
            rest = (struct iovec){(char *)rest.iov_base + sent, rest.iov_len - (size_t)sent};
            message.msg_controllen = 0;
        }
    }
    return true;
}

ssize_t ka_message_receive(int socket, void *bytes, size_t room, int *files, int file_count)
{
    control rights = {0};
    struct iovec whole = {bytes, room};
    struct msghdr message = {.msg_iov = &whole,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    ssize_t received;
    while ((received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
        continue;
    int came = 0;
    if (received >= 0 && message.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS)
        came = (int)((rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
    for (int i = 0; i < came || i < file_count; i++) {
        int file = -1;
        if (i < came)
            memcpy(&file, rights.bytes + CMSG_LEN(0) + (size_t)i * sizeof file, sizeof file);
        if (i < file_count)
            files[i] = file;
        else
            close(file);
    }
    return received;
}
