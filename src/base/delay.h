/** How long this process has been kept from running, which tells a kernel that waits, for a device
 * or a timer, from one on a busy machine. */
#ifndef KA_BASE_DELAY_H
#define KA_BASE_DELAY_H

/** The seconds that its threads have spent waiting for a processor, added up; negative if the
 * system does not say. A thread that ends takes its share with it, so `ended_s` gives the processor
 * time of all such threads. */
double ka_process_delay_s(double *ended_s);

#endif
