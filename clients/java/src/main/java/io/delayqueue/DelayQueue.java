package io.delayqueue;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.net.http.HttpClient;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;

/**
 * A client of one queue. Make one and share it between threads; it needs no closing. Every method
 * retries what is safe to retry, and then throws {@link DelayQueueException}.
 */
public final class DelayQueue {
    static final String SIDECAR = "http://127.0.0.1:7480";

    private final Transport transport;
    private final Duration retryFor;

    private DelayQueue(Builder settings) {
        transport = new Transport(settings.http, settings.url, settings.name, settings.token, settings.timeout);
        retryFor = settings.retryFor;
    }

    /** The queue at DELAYQUEUE_URL or, without that, behind the pod's sidecar. */
    public static DelayQueue named(String name) {
        return builder(name).build();
    }

    public static Builder builder(String name) {
        return new Builder(name);
    }

    public Scheduled schedule(String id, String body, Duration delay) {
        return schedule(NewItem.of(id, body).delay(delay));
    }

    public Scheduled schedule(String id, String body, Instant at) {
        return schedule(NewItem.of(id, body).at(at));
    }

    /** Schedules an item, or fails with IdTaken if the id is another's. */
    public Scheduled schedule(NewItem item) {
        return schedule(item, null);
    }

    /** With a key of your own, your own repeat of the call is safe too. */
    public Scheduled schedule(NewItem item, String idempotencyKey) {
        var call = new Call("POST", "/items", item.json(), "attempts").key(idempotencyKey);
        var reply = run(call);
        return new Scheduled(call.status(), reply);
    }

    /** Schedules any number of items, in parts. An id in use shows in its result, as CONFLICT. */
    public List<Scheduled> scheduleMany(Iterable<NewItem> items) {
        return scheduleMany(items, null);
    }

    /** With a key of your own, your own repeat of the call is safe too. */
    public List<Scheduled> scheduleMany(Iterable<NewItem> items, String idempotencyKey) {
        var done = new ArrayList<Scheduled>();
        var parts = new Batches(items);
        boolean hasKey = idempotencyKey != null && !idempotencyKey.isEmpty();
        try {
            for (int part = 0; parts.hasNext(); part++) {
                var call = new Call("POST", "/batch", parts.next(), "results");
                var reply = run(call.key(hasKey ? idempotencyKey + "/" + part : null));
                for (var result : reply.list("results", Fields.class)) {
                    done.add(new Scheduled(result.number("status"), result));
                }
            }
        } catch (DelayQueueException error) {
            error.done = done;
            error.index = error.index().map(inPart -> inPart + done.size()).orElse(null);
            throw error;
        }
        return done;
    }

    /** Schedules an item in place of any that has its id. Empty for a series that has finished. */
    public Optional<Item> replace(NewItem item) {
        var reply = run(new Call("PUT", pathOf(item.id()), item.json(), "attempts"));
        return reply.text("outcome").isPresent() ? Optional.empty() : Optional.of(new Item(reply));
    }

    /** Moves an item. Empty if there is none; fails while it is in flight or dead. */
    public Optional<Item> reschedule(String id, Duration delay) {
        return move(id, Map.of("delay", Wire.duration(delay)));
    }

    /** Moves an item. Empty if there is none; fails while it is in flight or dead. */
    public Optional<Item> reschedule(String id, Instant at) {
        return move(id, Map.of("at", at.toString()));
    }

    /** The id's pending item or newest dead letter. */
    public Optional<Item> get(String id) {
        return unlessMissing(new Call("GET", pathOf(id), null, "attempts")).map(Item::new);
    }

    /** How the id last ended, if the history has an ending of it. */
    public Optional<Ending> history(String id) {
        return unlessMissing(new Call("GET", "/history/" + Wire.idInPath(id), null, "outcome")).map(Ending::new);
    }

    /** Cancels an item, or ends a series. */
    public CancelOutcome cancel(String id) {
        var call = new Call("DELETE", pathOf(id), null, "outcome");
        return unlessMissing(call).map(CancelOutcome::in).orElse(CancelOutcome.NOT_FOUND);
    }

    /** Cancels any number of ids, and gives the outcome of each. */
    public Map<String, CancelOutcome> cancelMany(Collection<String> ids) {
        var distinct = List.copyOf(new LinkedHashSet<>(ids));
        var outcomes = new LinkedHashMap<String, CancelOutcome>();
        var run = UUID.randomUUID();
        for (int start = 0; start < distinct.size(); start += Batches.MAX_ITEMS) {
            var part = distinct.subList(start, Math.min(start + Batches.MAX_ITEMS, distinct.size()));
            for (var result : cancelPart(Map.of("ids", part), run, start > 0).list("results", Fields.class)) {
                outcomes.put(result.text("id").orElseThrow(), CancelOutcome.in(result));
            }
        }
        return outcomes;
    }

    /** Cancels every pending item and dead letter that has the tag. */
    public CancelCounts cancelTag(String tag) {
        long cancelled = 0;
        long stopped = 0;
        var run = UUID.randomUUID();
        Fields reply = null;
        do {
            reply = cancelPart(Map.of("tag", tag, "limit", Batches.MAX_ITEMS), run, reply != null);
            cancelled += reply.number("cancelled");
            stopped += reply.number("stopped");
        } while (reply.flag("more"));
        return new CancelCounts(cancelled, stopped);
    }

    /** The pending items and dead letters that have the tag, in the order of their ids. */
    public List<Item> items(String tag) {
        return listing("tag=" + Wire.escape(tag), Integer.MAX_VALUE);
    }

    /** The first items in a state, by due time. */
    public List<Item> items(Item.State state, int limit) {
        var word = state == Item.State.IN_FLIGHT ? "inFlight" : state.name().toLowerCase(Locale.ROOT);
        return listing("state=" + word, limit);
    }

    public Counts counts() {
        var report = run(new Call("GET", "?steps=0", null, "health"));
        if (report.find("scheduled", Number.class).isEmpty()) { // Redis is down
            var health = report.find("health", Fields.class).orElseThrow(() -> DelayQueueException.notAQueue(200));
            throw DelayQueueException.unavailable(health.text("reason").orElse(null), health.text("message").orElse(""));
        }
        return new Counts(report);
    }

    private Optional<Item> move(String id, Map<String, ?> when) {
        return unlessMissing(new Call("PATCH", pathOf(id), json(when), "attempts")).map(Item::new);
    }

    private List<Item> listing(String only, int limit) {
        var found = new ArrayList<Item>();
        var after = Optional.of("");
        while (after.isPresent() && found.size() < limit) {
            int size = Math.min(Batches.MAX_ITEMS, limit - found.size());
            var page = run(new Call("GET", "/items?" + only + "&limit=" + size + after.get(), null, "items"));
            page.list("items", Fields.class).forEach(each -> found.add(new Item(each)));
            after = page.text("cursor").map(cursor -> "&cursor=" + Wire.escape(cursor));
        }
        return found;
    }

    /** Not repeatable: a repeat of one that broke off would count too few. */
    private Fields cancelPart(Map<String, ?> chosen, UUID run, boolean hasBegun) {
        try {
            return run(new Call("POST", "/cancel", json(chosen), "cancelled").partOf(run).notRepeatable());
        } catch (DelayQueueException error) {
            error.inDoubt |= hasBegun;
            throw error;
        }
    }

    private Optional<Fields> unlessMissing(Call call) {
        try {
            return Optional.of(run(call));
        } catch (DelayQueueException error) {
            if (error.code().equals("NoSuchItem") || error.code().equals("NoEnding")) {
                return Optional.empty();
            }
            throw error;
        }
    }

    private Fields run(Call call) {
        return call.run(transport, retryFor);
    }

    private static String pathOf(String id) {
        return "/items/" + Wire.idInPath(requireNonNull(id, "id"));
    }

    private static byte[] json(Map<String, ?> members) {
        return Json.write(members).getBytes(UTF_8);
    }

    /** The settings of a client. */
    public static final class Builder {
        private final String name;
        private String url = System.getenv("DELAYQUEUE_URL");
        private Supplier<String> token = () -> System.getenv("DELAYQUEUE_TOKEN");
        private Duration timeout = Duration.ofSeconds(15);
        private Duration retryFor = Duration.ofSeconds(10);
        private HttpClient http;

        private Builder(String name) {
            this.name = requireNonNull(name, "name");
            url = url == null || url.isEmpty() ? SIDECAR : url;
        }

        /** The API's root. The default is DELAYQUEUE_URL, and then the sidecar. */
        public Builder url(String url) {
            this.url = requireNonNull(url, "url");
            return this;
        }

        /** The default is DELAYQUEUE_TOKEN. A sidecar needs none. */
        public Builder token(String token) {
            return token(() -> token);
        }

        /** Asked before each try, so that the token can change. */
        public Builder token(Supplier<String> token) {
            this.token = requireNonNull(token, "token");
            return this;
        }

        /** For one try; 15 seconds by default. */
        public Builder timeout(Duration timeout) {
            this.timeout = requireNonNull(timeout, "timeout");
            return this;
        }

        /** How long tries go on after the first failure; 10 seconds by default. */
        public Builder retryFor(Duration retryFor) {
            this.retryFor = requireNonNull(retryFor, "retryFor");
            return this;
        }

        /** For your own TLS settings or proxy. */
        public Builder httpClient(HttpClient http) {
            this.http = http;
            return this;
        }

        public DelayQueue build() {
            return new DelayQueue(this);
        }
    }
}
