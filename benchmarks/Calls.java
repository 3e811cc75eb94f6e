import io.delayqueue.DelayQueue;
import io.delayqueue.NewItem;
import java.time.Duration;
import java.util.stream.IntStream;

/** The Java client's part of clients.py. It prints the seconds of its single calls and of its batch. */
public final class Calls {
    private static final String BODY = "x".repeat(200);
    private static final Duration HOUR = Duration.ofHours(1);

    public static void main(String[] args) {
        var queue = DelayQueue.builder("orders").url(args[0]).build();
        int singles = Integer.parseInt(args[1]);
        int many = Integer.parseInt(args[2]);
        for (var round : new String[] {"cold", "warm"}) {
            long start = System.nanoTime();
            for (int n = 0; n < singles; n++) {
                queue.schedule(round + "-single-" + n, BODY, HOUR);
            }
            long between = System.nanoTime();
            var items = IntStream.range(0, many).mapToObj(n -> NewItem.of(round + "-" + n, BODY).delay(HOUR));
            queue.scheduleMany(items::iterator);
            System.out.println((between - start) / 1e9 + " " + (System.nanoTime() - between) / 1e9);
        }
    }
}
