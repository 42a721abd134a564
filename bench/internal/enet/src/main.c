// An ENet client and server on loopback, a thread each, exchanging reliable
// ordered messages of six bytes. Prints its figures as JSON.
//
// Usage: enet latency|oneway SECONDS

#include <enet/enet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <time.h>

enum {
	MESSAGE_SIZE = 6,
	BATCH = 512,    // messages queued between two calls that service the host
	WINDOW = 4096,  // messages sent and not yet delivered: ENet slows down with long queues
	PATIENCE = 60,  // seconds
	SOCKET_BUFFER = 4 << 20,
	MAX_TIMES = 1 << 22,
};

static ENetHost *server, *client;
static ENetPeer *peer;
static int replying;
static uint32_t sent;
static atomic_uint arrived;

static void require(int ok, const char *what) {
	if (!ok) {
		fprintf(stderr, "enet: %s\n", what);
		exit(1);
	}
}

static double seconds(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static double now(void) { return seconds(CLOCK_MONOTONIC); }

static void send_number(ENetPeer *to, uint32_t n) {
	uint8_t data[MESSAGE_SIZE] = {0};
	memcpy(data, &n, sizeof n);
	ENetPacket *packet = enet_packet_create(data, sizeof data, ENET_PACKET_FLAG_RELIABLE);
	require(packet && enet_peer_send(to, 0, packet) == 0, "cannot send");
}

// Services host for up to wait ms. Returns 1 if a message came, which must carry want.
static int receive(ENetHost *host, int wait, uint32_t want) {
	ENetEvent event;
	require(enet_host_service(host, &event, wait) >= 0, "cannot service a host");
	require(event.type != ENET_EVENT_TYPE_DISCONNECT, "disconnected");
	if (event.type != ENET_EVENT_TYPE_RECEIVE)
		return 0;
	require(event.packet->dataLength == MESSAGE_SIZE && memcmp(event.packet->data, &want, sizeof want) == 0,
		"a message arrived damaged or out of turn");
	enet_packet_destroy(event.packet);
	return 1;
}

static void *serve(void *unused) {
	for (uint32_t next = 0;;) {
		if (!receive(server, 10, next))
			continue;
		if (replying)
			send_number(&server->peers[0], next + 2);
		atomic_store_explicit(&arrived, ++next, memory_order_release);
	}
	return unused;
}

static void connect_hosts(void) {
	ENetAddress address = {0};
	require(enet_initialize() == 0 && enet_address_set_host(&address, "127.0.0.1") == 0, "cannot start");
	server = enet_host_create(&address, 1, 1, 0, 0);
	client = enet_host_create(&address, 1, 1, 0, 0);
	require(server && client && enet_socket_get_address(server->socket, &address) == 0, "cannot listen");
	require(enet_socket_set_option(server->socket, ENET_SOCKOPT_RCVBUF, SOCKET_BUFFER) == 0 &&
		enet_socket_set_option(client->socket, ENET_SOCKOPT_RCVBUF, SOCKET_BUFFER) == 0, "cannot size buffers");
	pthread_t thread;
	require(pthread_create(&thread, NULL, serve, NULL) == 0, "cannot start the server");
	peer = enet_host_connect(client, &address, 1, 0);
	ENetEvent event;
	require(peer && enet_host_service(client, &event, 5000) > 0 && event.type == ENET_EVENT_TYPE_CONNECT,
		"cannot connect");
}

// ENet acknowledges messages before it delivers them, so the window can open with
// no packet to say so. Its own shortest wait, a millisecond, would leave it idle.
static void await_packet(void) {
	fd_set readable;
	FD_ZERO(&readable);
	FD_SET(client->socket, &readable);
	select(client->socket + 1, &readable, NULL, NULL, &(struct timeval){.tv_usec = 200});
}

// Sends for the time given, then waits for all to arrive. Returns how many.
static size_t flood(double duration) {
	uint32_t first = sent;
	double end = now() + duration;
	for (double t; (t = now()) < end || arrived != sent;) {
		require(t < end + PATIENCE, "messages were lost");
		if (t < end && sent - arrived < WINDOW) {
			for (int i = 0; i < BATCH; i++)
				send_number(peer, sent++);
		} else {
			await_packet();
		}
		receive(client, 0, 0);
	}
	return sent - first;
}

static double times[MAX_TIMES];

// Makes round trips for the time given, and notes each in times. Returns how many.
static size_t ping(double duration) {
	size_t count = 0;
	double end = now() + duration;
	do {
		double start = now();
		send_number(peer, sent);
		while (!receive(client, 10, sent + 2))
			require(now() < start + PATIENCE, "no reply");
		sent++;
		times[count++] = now() - start;
	} while (now() < end && count < MAX_TIMES);
	return count;
}

static int compare(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

int main(int argc, char **argv) {
	require(argc == 3, "usage: enet latency|oneway SECONDS");
	replying = strcmp(argv[1], "latency") == 0;
	size_t (*run)(double) = replying ? ping : flood;
	double duration = atof(argv[2]);

	connect_hosts();
	run(duration / 4);
	double start = now(), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
	size_t count = run(duration);
	require(count > 0, "nothing was sent");
	if (replying) {
		qsort(times, count, sizeof *times, compare);
		printf("{\"p50\": %f, \"p99\": %f}\n", times[count / 2] * 1e6, times[count * 99 / 100] * 1e6);
	} else {
		printf("{\"rate\": %f, \"CPU\": %f}\n", count / (now() - start),
		       (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) * 1e6 / count);
	}
	return 0;
}
