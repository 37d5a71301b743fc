import dev.dlock.DlockClient;
import dev.dlock.Hold;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;

/** A program with a release of fabric8 of its own, whose Config it shares with dlock. */
public class BesideFabric8 {
    public static void main(String[] args) throws InterruptedException {
        try (KubernetesClient kubernetes = new KubernetesClientBuilder().build();
                DlockClient client = DlockClient.connect(kubernetes.getConfiguration());
                Hold hold = client.lock("beside-fabric8").acquire()) {
            int maps = kubernetes.configMaps().list().getItems().size();
            System.out.println("listed " + maps + " ConfigMaps with the token " + hold.token());
        }
    }
}
