package dev.dlock;

import java.util.LinkedHashSet;
import java.util.Set;
import java.util.function.Consumer;

/** Limits the requests that a client's waiters have under way, since each takes a connection. Holders never queue. */
final class Turns {
    private static final int AT_ONCE = 32;

    private final Loop loop;
    private final Set<Turn> queue = new LinkedHashSet<>();
    private int running;

    Turns(Loop loop) {
        this.loop = loop;
    }

    /** Runs the step in its turn, which lasts until the step or its owner ends it. */
    Turn take(boolean isHolder, Consumer<Turn> step) {
        var turn = new Turn(step);
        if (isHolder || running < AT_ONCE) {
            turn.begin();
        } else {
            queue.add(turn);
            // A longer wait would cost the claim its place.
            turn.timer.set(Loop.now() + Time.WAITER_TTL, turn::begin);
        }
        return turn;
    }

    final class Turn {
        private final Consumer<Turn> step;
        private final Loop.Timer timer = loop.timer();
        private boolean isRunning;

        private Turn(Consumer<Turn> step) {
            this.step = step;
        }

        /** Also leaves the queue. Repeating it is harmless. */
        void end() {
            timer.cancel();
            queue.remove(this);
            if (isRunning) running--;
            isRunning = false;
            if (running < AT_ONCE && !queue.isEmpty()) queue.iterator().next().begin();
        }

        private void begin() {
            queue.remove(this);
            running++;
            isRunning = true;
            timer.set(Loop.now(), () -> step.accept(this));
        }
    }
}
