import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what Confluent Cloud refuses, for topics whose names start with "managed". */
public class ManagedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        Map<String, String> settings = request.configs();
        if (!request.topic().startsWith("managed")) {
            return;
        }
        if (settings.containsKey("min.cleanable.dirty.ratio")) {
            throw new PolicyViolationException("min.cleanable.dirty.ratio may not be altered");
        }
        if (Long.parseLong(settings.getOrDefault("segment.bytes", "52428800")) < 52428800) {
            throw new PolicyViolationException("segment.bytes must be at least 52428800");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
