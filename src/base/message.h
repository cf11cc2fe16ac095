/** Messages that carry open files, between processes of this machine. */
#ifndef KA_BASE_MESSAGE_H
#define KA_BASE_MESSAGE_H

#include "base/common.h"

#include <sys/types.h>

enum { KA_MAX_MESSAGE_FILES = 8 };

/** `type` is SOCK_STREAM or SOCK_SEQPACKET. Both ends close on exec. */
bool ka_socket_pair(int type, int sockets[2]);
/** Sends all the bytes, of which there must be some. False, with errno set, if it cannot. */
bool ka_message_send(int socket, const void *bytes, size_t count, const int *files, int file_count);
/** As recv(). The caller owns the `files`, each of which is -1 if it did not come. */
ssize_t ka_message_receive(int socket, void *bytes, size_t room, int *files, int file_count);

#endif
