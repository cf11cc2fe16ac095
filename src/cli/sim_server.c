#include "cli/sim_server.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_REQUEST_BYTES = 1 << 16 };

ka_code ka_server_open(ka_server *server, int port, ka_error *error)
{
    *server = (ka_server){.socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    for (int i = 0; i < KA_SERVER_CLIENTS; i++)
        server->clients[i].socket = -1;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    if (server->socket < 0 ||
        setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(server->socket, (struct sockaddr *)&address, size) != 0 ||
        listen(server->socket, KA_SERVER_CLIENTS) != 0 ||
        getsockname(server->socket, (struct sockaddr *)&address, &size) != 0) {
        ka_code code = ka_fail_errno(error, "cannot listen on 127.0.0.1:%d", port);
        ka_server_close(server);
        return code;
    }
    server->port = ntohs(address.sin_port);
    return KA_OK;
}

static void drop(ka_server_client *client)
{
    if (client->socket >= 0)
        close(client->socket);
    ka_text_free(&client->request);
    ka_text_free(&client->head);
    ka_text_free(&client->body);
    *client = (ka_server_client){.socket = -1};
}

void ka_server_close(ka_server *server)
{
    for (int i = 0; i < KA_SERVER_CLIENTS; i++)
        drop(&server->clients[i]);
    if (server->socket >= 0)
        close(server->socket);
}

/* Browsers hold idle connections open, so a new client takes the place of the longest silent. */
static void admit(ka_server *server)
{
    int socket = accept4(server->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return;
    ka_server_client *place = server->clients;
    for (int i = 1; i < KA_SERVER_CLIENTS; i++)
        if (server->clients[i].active_s < place->active_s)
            place = &server->clients[i];
    drop(place);
    *place = (ka_server_client){.socket = socket, .active_s = ka_now_s()};
}

/* A site can point its own name at 127.0.0.1, but its requests still carry that name. Any port
 * will do, so that the page works through a forwarded one. */
static bool is_for_loopback(const char *request)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    static const char header[] = "\r\nHost:";
    const char *host = strcasestr(request, header);
    if (!host || strcasestr(host + 1, header))
        return false;
    host += strlen(header);
    host += strspn(host, " \t");
    for (int i = 0; i < KA_COUNT(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *rest = host + strlen(names[i]);
        if (*rest == ':')
            rest += 1 + strspn(rest + 1, "0123456789");
        return rest[strspn(rest, " \t")] == '\r';
    }
    return false;
}

/* Returns the status, and sets `type` if that is 200. */
static const char *look_up(ka_server_client *client, ka_server_handler *handler, void *context,
                           const char **type)
{
    char *request = client->request.data;
    if (!is_for_loopback(request))
        return "403 Forbidden";
    if (strncmp(request, "GET /", 5) != 0 && strncmp(request, "HEAD /", 6) != 0)
        return "405 Method Not Allowed";
    char *path = strchr(request, '/');
    path[strcspn(path, " ?\r")] = '\0';
    *type = handler(context, path, &client->body);
    if (client->body.failed) {
        *type = NULL;
        return "500 Internal Server Error";
    }
    return *type ? "200 OK" : "404 Not Found";
}

static void answer(ka_server_client *client, ka_server_handler *handler, void *context)
{
    const char *type = NULL, *status = look_up(client, handler, context, &type);
    if (!type) {
        ka_text_free(&client->body);
        client->body = (ka_text){0};
        ka_text_printf(&client->body, "%s\n", status);
    }
    ka_text_printf(&client->head,
                   "HTTP/1.1 %s\r\n"
                   "Content-Type: %s\r\n"
                   "Content-Length: %zu\r\n"
                   "Allow: GET, HEAD\r\n"
                   "Cache-Control: no-store\r\n"
                   "Content-Security-Policy: default-src 'self'; img-src data:\r\n"
                   "Cross-Origin-Resource-Policy: same-origin\r\n"
                   "X-Content-Type-Options: nosniff\r\n"
                   "Connection: close\r\n\r\n",
                   status, type ? type : "text/plain", client->body.length);
    if (strncmp(client->request.data, "HEAD ", 5) == 0)
        client->body.length = 0;
}

static bool would_block(ssize_t count)
{
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

/* These two return false when the connection is finished. */
static bool receive(ka_server_client *client, ka_server_handler *handler, void *context)
{
    char block[4096];
    ssize_t count = recv(client->socket, block, sizeof block, 0);
    if (count <= 0)
        return would_block(count);
    ka_text_add_bytes(&client->request, block, (size_t)count);
    if (client->request.failed || client->request.length > MAX_REQUEST_BYTES)
        return false;
    char *blank_line = strstr(client->request.data, "\r\n\r\n");
    if (blank_line) {
        blank_line[2] = '\0';
        answer(client, handler, context);
    }
    return !client->head.failed;
}

static bool transmit(ka_server_client *client)
{
    bool in_head = client->sent < client->head.length;
    const ka_text *part = in_head ? &client->head : &client->body;
    size_t offset = client->sent - (in_head ? 0 : client->head.length);
    ssize_t count = send(client->socket, part->data + offset, part->length - offset, MSG_NOSIGNAL);
    if (count < 0)
        return would_block(count);
    client->sent += (size_t)count;
    return client->sent < client->head.length + client->body.length;
}

void ka_server_serve(ka_server *server, int wait_ms, ka_server_handler *handler, void *context)
{
    struct pollfd polls[KA_SERVER_CLIENTS + 1] = {[KA_SERVER_CLIENTS] = {server->socket, POLLIN}};
    for (int i = 0; i < KA_SERVER_CLIENTS; i++)
        polls[i] = (struct pollfd){server->clients[i].socket,
                                   server->clients[i].head.length ? POLLOUT : POLLIN};
    if (poll(polls, KA_COUNT(polls), wait_ms) <= 0)
        return;
    for (int i = 0; i < KA_SERVER_CLIENTS; i++) {
        ka_server_client *client = &server->clients[i];
        if (!polls[i].revents)
            continue;
        client->active_s = ka_now_s();
        if (!(client->head.length ? transmit(client) : receive(client, handler, context)))
            drop(client);
    }
    if (polls[KA_SERVER_CLIENTS].revents)
        admit(server);
}
